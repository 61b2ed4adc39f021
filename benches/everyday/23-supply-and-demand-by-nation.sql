-- Rich customers against suppliers in debt, keeping nations that have only one of them.
select coalesce(c.nationkey, s.nationkey) as nationkey, coalesce(customers, 0) as customers, coalesce(suppliers, 0) as suppliers
from (select c_nationkey as nationkey, count(*) as customers from customer where c_acctbal > 9900 group by 1) c
full join (select s_nationkey as nationkey, count(*) as suppliers from supplier where s_acctbal < -500 group by 1) s
  on c.nationkey = s.nationkey
order by 1;

-- Customers of each nation, and how many placed no order in 1998.
select n_name, count(*) as customers, count(*) - count(recent.o_custkey) as idle
from nation
join customer on c_nationkey = n_nationkey
left join (select distinct o_custkey from orders where o_orderdate >= date '1998-01-01') recent on recent.o_custkey = c_custkey
group by n_name
order by idle desc, n_name;

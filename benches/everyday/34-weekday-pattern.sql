-- Orders of household customers by weekday and status.
select extract(dow from o_orderdate) as weekday,
       count(*) filter (where o_orderstatus = 'F') as finished,
       count(*) filter (where o_orderstatus = 'O') as still_open,
       max(o_totalprice) as largest
from orders
where o_custkey in (select c_custkey from customer where c_mktsegment = 'HOUSEHOLD')
group by 1
order by 1;

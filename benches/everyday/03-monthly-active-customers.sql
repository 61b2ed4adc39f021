-- Distinct customers and clerks in each month.
select date_trunc('month', o_orderdate) as order_month,
       count(distinct o_custkey) as customers,
       count(distinct o_clerk) as clerks,
       count(*) as orders
from orders
where o_orderdate >= date '1997-01-01'
group by 1
order by 1;

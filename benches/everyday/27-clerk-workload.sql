-- The clerks who handled the most goods in one month.
select o_clerk, count(distinct o_orderkey) as orders, sum(l_quantity) as quantity
from orders
join lineitem on l_orderkey = o_orderkey
where date_trunc('month', o_orderdate) = date '1996-03-01'
group by o_clerk
order by quantity desc, o_clerk
limit 15;

-- Revenue by the customer's region and the year of the order.
select r_name, extract(year from o_orderdate) as order_year, sum(o_totalprice) as revenue, count(*) as orders
from orders
join customer on o_custkey = c_custkey
join nation on c_nationkey = n_nationkey
join region on n_regionkey = r_regionkey
group by 1, 2
order by 1, 2;

-- The furniture customers who spent most in one quarter.
select c_custkey, c_name, count(*) as orders, sum(o_totalprice) as spent
from customer
join orders on o_custkey = c_custkey
where c_mktsegment = 'FURNITURE' and o_orderdate between date '1996-10-01' and date '1996-12-31'
group by c_custkey, c_name
order by spent desc, c_custkey
limit 25;

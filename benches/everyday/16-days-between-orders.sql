-- Customers of one nation whose orders lie furthest apart.
select o_custkey, max(gap) as longest_gap, count(*) as orders
from (
    select o_custkey,
           cast(o_orderdate as int) - cast(lag(o_orderdate) over (partition by o_custkey order by o_orderdate, o_orderkey) as int) as gap
    from orders
) gaps
join customer on c_custkey = o_custkey
join nation on n_nationkey = c_nationkey
where n_name = 'CANADA'
group by o_custkey
having count(*) > 1
order by longest_gap desc, o_custkey
limit 20;

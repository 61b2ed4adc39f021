-- The latest order of each wealthy machinery customer.
select c_name, o_orderkey, o_orderdate, o_totalprice
from customer
join (
    select *, row_number() over (partition by o_custkey order by o_orderdate desc, o_orderkey desc) as recency from orders
) latest on o_custkey = c_custkey and recency = 1
where c_mktsegment = 'MACHINERY' and c_acctbal > 9000
order by c_name;

-- Everything that one customer bought.
select o_orderkey, o_orderdate, l_linenumber, p_name, l_quantity, l_extendedprice
from customer
join orders on o_custkey = c_custkey
join lineitem on l_orderkey = o_orderkey
join part on p_partkey = l_partkey
where c_name = 'Customer#000000370'
order by o_orderkey, l_linenumber;

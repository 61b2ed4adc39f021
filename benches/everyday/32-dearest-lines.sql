-- The dearest undiscounted lines, with their customer and supplier.
select l_orderkey, l_linenumber, l_extendedprice, c_name, s_name
from lineitem
join orders on o_orderkey = l_orderkey
join customer on c_custkey = o_custkey
join supplier on s_suppkey = l_suppkey
where l_discount = 0
order by l_extendedprice desc, l_orderkey, l_linenumber
limit 20;

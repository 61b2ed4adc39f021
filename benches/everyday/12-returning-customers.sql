-- Customers with an urgent order in both 1994 and 1995.
select count(*) as customers
from (
    select o_custkey from orders where o_orderpriority = '1-URGENT' and o_orderdate between date '1994-01-01' and date '1994-12-31'
    intersect
    select o_custkey from orders where o_orderpriority = '1-URGENT' and o_orderdate between date '1995-01-01' and date '1995-12-31'
) both_years;

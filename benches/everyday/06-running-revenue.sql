-- Daily revenue of urgent orders, with a running total and a weekly sum.
select o_orderdate,
       revenue,
       sum(revenue) over (order by o_orderdate) as to_date,
       sum(revenue) over (order by o_orderdate rows between 6 preceding and current row) as last_seven
from (
    select o_orderdate, sum(o_totalprice) as revenue
    from orders
    where o_orderpriority = '1-URGENT' and extract(year from o_orderdate) = 1995
    group by o_orderdate
) daily
order by o_orderdate;

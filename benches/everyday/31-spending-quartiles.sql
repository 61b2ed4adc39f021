-- Customers in four groups by what they spent.
select quartile, count(*) as customers, min(spent) as least, max(spent) as most
from (
    select spent, ntile(4) over (order by spent, o_custkey) as quartile
    from (select o_custkey, sum(o_totalprice) as spent from orders group by o_custkey) totals
) ranked
group by quartile
order by quartile;

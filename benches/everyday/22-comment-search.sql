-- Open orders whose comment mentions express deposits.
select upper(c_mktsegment) as segment, substring(o_orderpriority from 3) as priority, count(*) as orders, max(length(o_comment)) as longest
from orders
join customer on c_custkey = o_custkey
where lower(o_comment) like '%express%deposits%' and o_orderstatus = 'O'
group by 1, 2
order by 1, 2;

-- How often Asian suppliers deliver late.
select n_name,
       count(*) as lines,
       sum(case when l_receiptdate > l_commitdate then 1 else 0 end) as late
from lineitem
join supplier on l_suppkey = s_suppkey
join nation on s_nationkey = n_nationkey
join region on n_regionkey = r_regionkey
where r_name = 'ASIA'
group by n_name
order by n_name;

-- Lines of one year that stay within a nation, and those that cross a border.
select case when c_nationkey = s_nationkey then 'domestic' else 'export' end as trade,
       l_shipmode,
       count(*) as lines,
       sum(l_extendedprice) as value
from lineitem
join orders on o_orderkey = l_orderkey
join customer on c_custkey = o_custkey
join supplier on s_suppkey = l_suppkey
where o_orderdate >= date '1993-01-01' and o_orderdate < date '1993-01-01' + interval '1' year
group by 1, 2
order by 1, 2;

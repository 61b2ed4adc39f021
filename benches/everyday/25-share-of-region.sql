-- Each nation's share of its region's returned goods.
select r_name, n_name,
       sum(l_extendedprice) as returned,
       round(100 * sum(l_extendedprice) / sum(sum(l_extendedprice)) over (partition by r_name), 2) as percent
from lineitem
join orders on o_orderkey = l_orderkey
join customer on c_custkey = o_custkey
join nation on n_nationkey = c_nationkey
join region on r_regionkey = n_regionkey
where l_returnflag = 'R' and o_orderdate >= date '1994-07-01'
group by r_name, n_name
order by r_name, n_name;

-- Small parts by manufacturer, with or without sales in one week.
select p_mfgr, count(distinct p_partkey) as parts, count(l_orderkey) as lines, coalesce(sum(l_quantity), 0) as quantity
from lineitem
right join part on p_partkey = l_partkey and l_shipdate between date '1996-12-18' and date '1996-12-24'
where p_size <= 5
group by p_mfgr
order by p_mfgr;

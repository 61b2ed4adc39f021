-- Sales of one half-year by manufacturer and brand, with subtotals.
select p_mfgr, p_brand, sum(l_extendedprice * (1 - l_discount)) as revenue, count(*) as lines
from lineitem
join part on p_partkey = l_partkey
where l_shipdate >= date '1997-01-01' and l_shipdate < date '1997-07-01'
group by rollup (p_mfgr, p_brand)
order by p_mfgr nulls last, p_brand nulls last;

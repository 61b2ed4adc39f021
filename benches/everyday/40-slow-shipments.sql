-- Lines shipped over 100 days after the order by solvent suppliers, by segment and instruction.
select c_mktsegment, l_shipinstruct, count(*) as lines
from customer, orders, lineitem
where c_custkey = o_custkey
  and o_orderkey = l_orderkey
  and c_phone like '2%'
  and l_shipdate > o_orderdate + interval '100' day
  and l_suppkey not in (select s_suppkey from supplier where s_acctbal < 0)
group by grouping sets ((c_mktsegment), (l_shipinstruct))
order by c_mktsegment nulls last, l_shipinstruct nulls last;

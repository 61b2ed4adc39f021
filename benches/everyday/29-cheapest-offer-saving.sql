-- Green parts with the widest spread between their suppliers' prices.
select p_partkey, p_name, dearest - cheapest as saving, s_name as cheapest_supplier
from part
join (select ps_partkey as partkey, min(ps_supplycost) as cheapest, max(ps_supplycost) as dearest from partsupp group by 1) offers
  on partkey = p_partkey
join partsupp on ps_partkey = p_partkey and ps_supplycost = cheapest
join supplier on s_suppkey = ps_suppkey
where p_name like '%green%'
order by saving desc, p_partkey, s_name
limit 30;

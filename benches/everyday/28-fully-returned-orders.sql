-- Large orders of which every line came back.
select o_orderpriority, count(*) as orders, sum(o_totalprice) as lost
from orders
where o_totalprice > 150000
  and not exists (select 1 from lineitem where l_orderkey = o_orderkey and l_returnflag <> 'R')
group by o_orderpriority
order by o_orderpriority;

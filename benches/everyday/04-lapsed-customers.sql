-- Customers who ordered in 1996 and never again, by segment.
select c_mktsegment, count(*) as lapsed, sum(c_acctbal) as balance
from customer
where c_custkey in (select o_custkey from orders where o_orderdate >= date '1996-01-01' and o_orderdate < date '1997-01-01')
  and not exists (select 1 from orders where o_custkey = c_custkey and o_orderdate >= date '1997-01-01')
group by c_mktsegment
order by c_mktsegment;

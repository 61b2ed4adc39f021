-- Orders worth more than 2.5 times their customer's average.
select o.o_orderkey, o.o_custkey, o.o_totalprice
from orders o
where o.o_orderstatus = 'F'
  and o.o_totalprice > 2.5 * (select avg(i.o_totalprice) from orders i where i.o_custkey = o.o_custkey)
order by o.o_totalprice desc, o.o_orderkey
limit 50;

-- Orders of 1997 that the same customer followed with another within a week.
select earlier.o_orderpriority, count(*) as reorders, sum(later.o_totalprice) as value
from orders earlier
join orders later
  on later.o_custkey = earlier.o_custkey
 and later.o_orderdate > earlier.o_orderdate
 and later.o_orderdate <= earlier.o_orderdate + interval '7' day
where earlier.o_orderdate between date '1997-01-01' and date '1997-12-31'
group by earlier.o_orderpriority
order by 1;

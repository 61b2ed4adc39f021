-- How many orders have each number of lines.
select lines, count(*) as orders, sum(quantity) as quantity
from (select l_orderkey, count(*) as lines, sum(l_quantity) as quantity from lineitem group by l_orderkey) sizes
group by lines
order by lines;

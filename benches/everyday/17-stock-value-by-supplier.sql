-- The European suppliers with the most valuable stock.
select s_name, n_name, count(*) as parts, sum(ps_availqty * ps_supplycost) as stock_value
from partsupp
join supplier on s_suppkey = ps_suppkey
join nation on n_nationkey = s_nationkey
where n_regionkey = (select r_regionkey from region where r_name = 'EUROPE')
group by s_name, n_name
order by stock_value desc, s_name
limit 10;

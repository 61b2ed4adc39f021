-- Parts and their offers in bands of retail price.
select band.name, count(distinct p_partkey) as parts, min(ps_supplycost) as cheapest, sum(ps_availqty) as stock
from (values ('low', 0, 1100), ('middle', 1100, 1600), ('high', 1600, 9999)) as band (name, low, high)
join part on p_retailprice >= band.low and p_retailprice < band.high
join partsupp on ps_partkey = p_partkey
group by band.name
order by band.name;

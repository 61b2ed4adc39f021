-- The three best-selling large parts of each brand.
with sales as (
    select p_brand, p_partkey, p_name, sum(l_extendedprice) as revenue
    from part
    join lineitem on l_partkey = p_partkey
    where p_size >= 45
    group by p_brand, p_partkey, p_name
)
select p_brand, p_name, revenue, place
from (select *, row_number() over (partition by p_brand order by revenue desc, p_partkey) as place from sales) ranked
where place <= 3
order by p_brand, place;

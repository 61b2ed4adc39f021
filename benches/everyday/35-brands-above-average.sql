-- Brands that sold more than the average brand by truck.
with brand_sales as (
    select p_brand, sum(l_quantity) as quantity
    from lineitem
    join part on p_partkey = l_partkey
    where l_shipmode = 'TRUCK'
    group by p_brand
)
select p_brand, quantity
from brand_sales
where quantity > (select avg(quantity) from brand_sales)
order by quantity desc, p_brand;

-- Brands that share an order with a small part of one brand.
select other_part.p_brand, count(distinct mine.l_orderkey) as orders
from part my_part
join lineitem mine on mine.l_partkey = my_part.p_partkey
join lineitem other on other.l_orderkey = mine.l_orderkey and other.l_linenumber <> mine.l_linenumber
join part other_part on other_part.p_partkey = other.l_partkey
where my_part.p_brand = 'Brand#32' and my_part.p_size < 10
group by other_part.p_brand
order by orders desc, other_part.p_brand;

-- The suppliers of two nations, with their offers and their shipments of 1998.
select s_name,
       (select count(*) from partsupp where ps_suppkey = s_suppkey and ps_availqty < 1000) as low_stock,
       (select sum(l_quantity) from lineitem where l_suppkey = s_suppkey and l_shipdate >= date '1998-01-01') as shipped
from supplier
join nation on n_nationkey = s_nationkey
where n_name in ('PERU', 'KENYA')
order by s_name;

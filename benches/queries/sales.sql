-- Questions about TPC-H's tables that are in neither suite, and that no default was tuned on.

select c_mktsegment, n_name, sum(o_totalprice), count(*)
from orders join customer on o_custkey = c_custkey join nation on c_nationkey = n_nationkey
group by 1, 2;

select p_brand, sum(l_extendedprice * l_discount) as given
from lineitem join part on l_partkey = p_partkey
where l_shipmode in ('AIR', 'MAIL') group by 1 order by given desc limit 5;

select l_returnflag, count(distinct l_suppkey), count(distinct l_linenumber), avg(l_quantity)
from lineitem group by 1;

select o_clerk, o_orderkey from (
    select o_clerk, o_orderkey, row_number() over (partition by o_clerk order by o_totalprice desc, o_orderkey) as place
    from orders
) ranked where place <= 2;

select c_name, spent
from customer join (select o_custkey, sum(o_totalprice) as spent from orders group by 1) totals on c_custkey = o_custkey
where c_nationkey = 7 and c_acctbal > 9000;

with bought as (select l_suppkey, sum(l_quantity) as pieces from lineitem group by 1)
select count(*) from bought
where pieces > (select avg(pieces) from bought) and pieces < (select max(pieces) from bought) - 100;

select s_nationkey, l_shipmode, sum(l_quantity)
from lineitem join supplier on l_suppkey = s_suppkey
group by rollup (s_nationkey, l_shipmode);

select count(*) from part
where p_size = 50 and not exists (select 1 from lineitem where l_partkey = p_partkey and l_quantity = 50);

select s_name, sum(pieces) from (
    select s_name, l_linenumber as pieces from lineitem join supplier on l_suppkey = s_suppkey
    union all
    select s_name, ps_availqty from partsupp join supplier on ps_suppkey = s_suppkey
) stock group by 1;

select o_orderkey, o_totalprice, c_name
from orders left join customer on o_custkey = c_custkey
order by o_totalprice desc, o_orderkey limit 20;

select o_orderpriority, avg(l_receiptdate - l_shipdate)
from orders join lineitem on o_orderkey = l_orderkey join customer on o_custkey = c_custkey
where c_nationkey = 3 and o_orderstatus = 'F' group by 1;

select r_name, count(*), max(ps_supplycost)
from partsupp join supplier on ps_suppkey = s_suppkey join nation on s_nationkey = n_nationkey
join region on n_regionkey = r_regionkey join part on ps_partkey = p_partkey
where p_container like 'JUMBO%' group by 1;

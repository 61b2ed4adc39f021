-- Stages, with next to no rows.
select max(n_name) from nation;
select max(n) from (select count(*) n from nation group by n_regionkey);
select count(distinct r_name) from nation join region on n_regionkey = r_regionkey;
select n_regionkey, count(*) from supplier join nation on s_nationkey = n_nationkey group by 1 order by 2;
select max(r) from (select rank() over (partition by n order by r_name) r from (select r_name, count(*) n from region group by 1));
select count(*) from nation a full join nation b on a.n_name = b.n_comment full join region on r_name = b.n_name;

-- Scans and expressions.
select max(l_partkey), max(l_linenumber) from lineitem;
select max(l_tax), max(l_extendedprice), max(l_shipdate) from lineitem;
select max(o_comment), max(o_clerk) from orders;
select max(l_partkey * 3 + l_partkey % 7 - l_partkey / 5) from lineitem;
select max(o_totalprice * (1 - o_shippriority) + 2), min(upper(o_orderpriority)) from orders;
select max(l_suppkey) from lineitem where l_commitdate > '1995-01-01' and l_quantity < 30;
select max(extract(month from o_orderdate)) from orders where o_comment like '%bold%';

-- Groupings, from a few groups to one for nearly each row.
select l_linenumber, sum(l_tax), avg(l_tax), min(l_discount), count(*) from lineitem group by 1;
select l_shipmode, l_shipinstruct, count(*) from lineitem group by 1, 2;
select max(n) from (select count(*) n from lineitem group by l_suppkey);
select max(n) from (select sum(l_quantity) n from lineitem group by l_partkey);
select max(n) from (select count(*) n from lineitem group by l_orderkey);
select max(n) from (select count(*) n from lineitem where l_tax < 0.03 group by l_suppkey, l_shipdate);
select max(n) from (select count(*) n from orders group by o_comment);
select max(n + m) from (select sum(o_totalprice) n, count(*) m from orders group by o_clerk, o_orderpriority);
select max(n) from (select count(*) n from orders group by cube (o_orderstatus, o_orderdate));
select o_orderstatus, count(distinct o_custkey), count(distinct o_clerk) from orders group by 1;
select max(n) from (select count(distinct o_orderdate) n, sum(o_totalprice) from orders group by o_clerk);

-- Joins, with tables from a few rows to millions, and with few or many matches.
select max(l_partkey + s_nationkey) from lineitem join supplier on l_suppkey = s_suppkey;
select max(l_partkey + s_nationkey) from lineitem join supplier on l_suppkey = s_suppkey where s_acctbal > 9500;
select max(l_suppkey + p_size), max(p_type) from lineitem join part on l_partkey = p_partkey where p_size < 20;
select max(l_partkey + o_custkey) from lineitem join orders on l_orderkey = o_orderkey;
select max(l_tax + o_totalprice) from lineitem join orders on l_orderkey = o_orderkey where o_totalprice > 350000;
select max(l_tax + ps_supplycost) from lineitem join partsupp on l_partkey = ps_partkey and l_suppkey = ps_suppkey where l_linenumber < 3;
select max(c_address || o_clerk), max(c_acctbal + o_totalprice) from orders join customer on o_custkey = c_custkey;
select count(*) from partsupp a join partsupp b on a.ps_partkey = b.ps_partkey and a.ps_availqty < b.ps_availqty;
select max(a.c_acctbal - b.c_acctbal) from customer a join customer b on a.c_phone = b.c_phone;
select count(o_orderdate), max(c_name) from customer left join orders on c_custkey = o_custkey and o_orderstatus = 'P';
select max(p_name) from part where p_partkey in (select l_partkey from lineitem where l_discount = 0);
select max(o_totalprice) from orders where not exists (select * from partsupp where ps_partkey = o_custkey and ps_availqty < 500);
select count(*) from orders a join orders b on a.o_custkey = b.o_custkey and a.o_totalprice > 9 * b.o_totalprice where a.o_orderpriority < '2';
select count(*) from supplier a join supplier b on a.s_nationkey = b.s_nationkey and a.s_acctbal > b.s_acctbal + 9000;
select count(c_acctbal), count(n_name) from nation full join customer on c_nationkey = n_nationkey;
select count(s_name), count(ps_availqty) from supplier full join partsupp on ps_suppkey = s_suppkey;
select count(p_size), count(o_orderdate) from part full join orders on o_custkey = p_partkey;
select count(o_custkey), count(n_name) from orders left join nation on o_orderpriority = n_name;
select count(*) from supplier join nation on s_acctbal < n_nationkey * 400 join region on s_suppkey % 7 > r_regionkey;
select p_mfgr, o_orderstatus, sum(l_tax) from lineitem join part on l_partkey = p_partkey join orders on l_orderkey = o_orderkey where p_retailprice < 950 group by 1, 2;
select c_mktsegment, max(ps_supplycost) from customer join orders on c_custkey = o_custkey join partsupp on ps_partkey = o_orderkey where c_acctbal > 7000 group by 1;

-- Sorts and windows.
select ps_partkey, ps_supplycost from partsupp order by ps_supplycost;
select c_name, c_comment from customer order by c_address;
select o_orderkey, o_clerk from orders order by o_totalprice limit 5000;
select max(r) from (select rank() over (partition by o_clerk order by o_totalprice) r from orders);
select max(n + s) from (select row_number() over w n, sum(ps_availqty) over w s from partsupp window w as (partition by ps_suppkey order by ps_supplycost));
select max(ps_availqty) from (select *, row_number() over (partition by ps_suppkey order by ps_supplycost) n from partsupp) where n <= 2;

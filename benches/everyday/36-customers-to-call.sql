-- Customers who are deep in debt or placed a very large order.
select c_custkey, c_name, c_phone from customer where c_acctbal < -950
union
select c_custkey, c_name, c_phone from customer join orders on o_custkey = c_custkey where o_totalprice > 400000
order by c_custkey;

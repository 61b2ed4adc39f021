-- Customers and suppliers with a negative balance, by nation.
select n_name, kind, count(*) as accounts, sum(balance) as owed
from (
    select 'customer' as kind, c_nationkey as nationkey, c_acctbal as balance from customer
    union all
    select 'supplier', s_nationkey, s_acctbal from supplier
) accounts
join nation on n_nationkey = nationkey
where balance < 0
group by n_name, kind
order by n_name, kind;

-- Customers by the year of their first order, and what they spent in 1997.
with cohort as (
    select o_custkey, extract(year from min(o_orderdate)) as first_year from orders group by o_custkey
)
select first_year, count(distinct o.o_custkey) as customers, sum(o.o_totalprice) as spent
from cohort
join orders o on o.o_custkey = cohort.o_custkey
where date_trunc('year', o.o_orderdate) = date '1997-01-01'
group by first_year
order by first_year;

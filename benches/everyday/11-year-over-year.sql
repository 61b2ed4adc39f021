-- Quantity shipped by each mode, against the year before.
with yearly as (
    select l_shipmode, extract(year from l_shipdate) as ship_year, sum(l_quantity) as quantity
    from lineitem
    group by 1, 2
)
select this.l_shipmode, this.ship_year, this.quantity, this.quantity - prior.quantity as change
from yearly this
left join yearly prior on prior.l_shipmode = this.l_shipmode and prior.ship_year = this.ship_year - 1
order by 1, 2;

"""Queries as SQLAlchemy's ORM writes them, over models that it reflects from the database."""

from datetime import date

from sqlalchemy import case, create_engine, extract, func, select
from sqlalchemy.ext.automap import automap_base
from sqlalchemy.orm import Session, aliased
from sqlalchemy.pool import NullPool

from cases import run

URL = "postgresql+psycopg2://"
Base = automap_base()
Base.prepare(autoload_with=create_engine(URL))
Order, Shop = Base.classes.orders, Base.classes.shops
revenue = func.sum(Order.total).label("revenue")


def grouped(session):
    return (session.query(Order.day, func.count(Order.id), func.avg(Order.total))
            .filter(Order.status.in_(["paid", "open"]), Order.day >= date(2025, 2, 1))
            .group_by(Order.day).having(func.count() > 1).order_by(Order.day.desc())
            .limit(3).offset(1).all())


def joined(session):
    shop = aliased(Shop)
    rows = (session.query(shop, revenue).select_from(Order).join(shop)
            .filter(shop.name.ilike("%r%")).group_by(shop.id).order_by(revenue.desc()))
    return [(shop.name, shop.region, total) for shop, total in rows]


def counted(session):
    # The ORM counts by wrapping a query of every column in a subquery.
    paid = session.query(Order).filter_by(status="paid")
    return paid.count(), paid.with_entities(func.coalesce(func.sum(Order.total), 0)).scalar()


def subquery(session):
    totals = select(Order.shop, revenue).group_by(Order.shop).subquery()
    return (session.query(Shop.name, totals.c.revenue).outerjoin(totals, totals.c.shop == Shop.id)
            .order_by(Shop.name).all())


def bucketed(session):
    month = extract("month", Order.day).label("month")
    return session.execute(
        select(month, func.sum(case((Order.status == "open", 1), else_=0)),
               func.max(Order.total).filter(Order.status.is_(None)),
               func.count(Order.shop.distinct()))
        .group_by(month).order_by(month)).all()


def flushed(session):
    before = session.query(revenue).scalar()
    session.add(Order(id=-1, shop=1, day=date(2025, 3, 1), items=1, total=7))
    after = session.query(revenue).scalar()
    assert after == before + 7
    return after


def streamed(session):
    days = session.query(Order.day, revenue).group_by(Order.day).order_by(Order.day)
    return list(days.yield_per(4))


def observe(query, options):
    engine = create_engine(URL, connect_args={"options": options}, poolclass=NullPool)
    with Session(engine) as session:
        return query(session)


run({query.__name__: query
     for query in (grouped, joined, counted, subquery, bucketed, flushed, streamed)}, observe)

import pytest

import exchequer


@pytest.fixture(scope="session")
def small():
    return exchequer.Optimizer(data="tpch:0.01", workers=2, streams=2)


@pytest.fixture(scope="session")
def large():
    return exchequer.Optimizer(data="tpch:100", workers=16)


@pytest.fixture(scope="session")
def join():
    return """select c_name, o_totalprice from orders o join customer on o_custkey = c_custkey
              where c_acctbal > 0"""

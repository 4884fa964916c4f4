"""Readers of the public data sets and of their reference results."""

import json
from pathlib import Path

import pandas as pd
import pytest

DATA_DIRECTORY = Path(__file__).parent / "data"
SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"
DATA_SETS = ("nc_sids", "nc_sids79", "ny_leukemia", "scotland_lip", "penn_lung")


def find_file(name):
    for directory in (DATA_DIRECTORY, SHARED_DIRECTORY / "data", SHARED_DIRECTORY / "reference"):
        if (directory / name).exists():
            return directory / name
    return pytest.skip(f"{name} may not be copied into the project, and ../shared is absent")


def read_table(name):
    return pd.read_csv(find_file(name), dtype={"id": str})


def read_json(name):
    return json.loads(find_file(name).read_text())


def read_covariates(data_set):
    data = read_table(f"{data_set.removesuffix('79')}.csv")
    if data_set.startswith("nc_sids"):
        year = "79" if data_set.endswith("79") else "74"
        return {"nwprop": data[f"NWBIR{year}"] / data[f"BIR{year}"]}
    names = {
        "ny_leukemia": ["PEXPOSURE", "PCTAGE65P", "PCTOWNHOME"],
        "scotland_lip": ["AFF"],
        "penn_lung": ["smoking"],
    }
    return {name: data[name] for name in names[data_set]}

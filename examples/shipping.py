"""Price each parcel: python shipping.py PARCELS.csv"""

import sys

import polars as pl

EUROS_PER_KG = {"home": 0.8, "europe": 1.9, "world": 4.5}


def price(parcels: pl.DataFrame) -> pl.DataFrame:
    rate = pl.col("zone").replace_strict(EUROS_PER_KG)
    surcharge = pl.col("insured_eur").fill_null(0).clip(0).sqrt() / 4
    return parcels.select("id", eur=rate * pl.col("kg") + surcharge, kg_per_item=pl.col("kg") / pl.col("items"))


if __name__ == "__main__":
    print(price(pl.read_csv(sys.argv[1])).write_csv())

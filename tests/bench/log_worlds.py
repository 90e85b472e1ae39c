"""Worlds with mixed columns. Each has the policy that made its log, and one that is proposed."""

import numpy as np
from scipy.special import expit


class Loans:
    """Each month a debtor in arrears is left alone, called or offered a plan. Sums are cents."""

    gamma, episodes, watched = 0.97, 6000, 30
    actions = np.array(["wait", "call", "plan"])

    def start(self, n, rng):
        income = rng.lognormal(12.5, 0.5, n)
        return {
            "owed": rng.lognormal(13, 0.6, n),
            "late": np.ones(n, int),
            "income": np.where(rng.random(n) < 0.25, np.nan, income),
            "product": rng.choice(["card", "car", "personal"], n),
            "on_plan": np.zeros(n, bool),
            "branch": rng.choice(list("abcdefghijkl"), n),
        }

    def step(self, s, action, rng):
        n, call = len(s), action == "call"
        plan = s.on_plan | (action == "plan")
        strain = np.log(s.owed / s.income.fillna(2e5))
        keen = 0.9 - 0.6 * strain - 0.35 * s.late + 0.9 * call * (s.late > 1) + 1.1 * plan
        pays = rng.random(n) < expit(keen + 0.5 * (s["product"] == "car"))
        paid = pays * np.minimum(s.owed, np.where(plan, 3e4, 6e4))
        after = s.assign(owed=s.owed - paid, late=np.where(pays, 0, s.late + 1), on_plan=plan)
        return (
            after,
            paid - 2500 * call - 4000 * (action == "plan"),
            (after.owed == 0) | (after.late > 4),
        )

    def logged(self, s, rng):
        return np.where(rng.random(len(s)) < 0.45, rng.choice(self.actions, len(s)), "wait")

    def proposed(self, s):
        return np.select([(s.late >= 3) & ~s.on_plan, s.late >= 2], ["plan", "call"], "wait")


class Ponds:
    """Each week a pond of fish is fed little or much, or is harvested. Units are tonnes."""

    gamma, episodes, watched = 0.9, 2000, 40
    actions = np.array(["little", "much", "harvest"])

    def start(self, n, rng):
        return {
            "mass": rng.uniform(0.001, 0.01, n),
            "oxygen": rng.uniform(5, 9, n),
            "warmth": rng.normal(291, 3, n),
            "species": rng.choice(["carp", "trout"], n),
            "aerated": rng.random(n) < 0.5,
        }

    def step(self, s, action, rng):
        n, much, harvest = len(s), action == "much", action == "harvest"
        ideal = np.where(s.species == "carp", 294, 288)
        growth = (
            (0.12 + 0.2 * much) * np.exp(-(((s.warmth - ideal) / 7) ** 2)) * (1 - s.mass / 0.03)
        )
        dies = rng.random(n) < 0.3 * expit(2 * (4 - s.oxygen))
        mass = np.where(harvest, 0.003, s.mass * (1 + growth) * np.where(dies, 0.5, 1))
        oxygen = 0.6 * s.oxygen + 3 + s.aerated - 90 * s.mass - 0.7 * much + rng.normal(0, 0.5, n)
        warmth = 291 + 0.9 * (s.warmth - 291) + rng.normal(0, 1.3, n)
        pay = harvest * (s.mass * rng.lognormal(0, 0.2, n) - 0.0035) - 0.0003 * much
        return s.assign(mass=mass, oxygen=oxygen, warmth=warmth), pay, np.zeros(n, bool)

    def logged(self, s, rng):
        fed = np.where(rng.random(len(s)) < 0.5, "much", "little")
        return np.where(rng.random(len(s)) < 0.05 + 12 * s.mass, "harvest", fed)

    def proposed(self, s):
        return np.select([s.mass > 0.011, s.oxygen > 5.5], ["harvest", "much"], "little")


class Wards:
    """Each day a patient is watched, given a drug or sent home. Sums are hours of good health."""

    gamma, episodes, watched = 0.98, 8000, 21
    actions = np.array(["watch", "drug", "home"])

    def start(self, n, rng):
        return {
            "fever": rng.normal(102, 1.2, n),
            "marker": rng.lognormal(4, 0.7, n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(18, 95, n)),
            "cause": rng.choice(["virus", "bacteria", "unknown"], n),
            "doses": np.zeros(n, int),
        }

    def step(self, s, action, rng):
        n, drug, home = len(s), action == "drug", action == "home"
        works = drug * s.cause.map({"virus": 0.05, "bacteria": 0.5, "unknown": 0.25})
        marker = s.marker * np.exp(rng.normal(-0.08 - works / (1 + 0.15 * s.doses), 0.2))
        fever = 0.5 * s.fever + 0.5 * (98 + np.log1p(marker / 4)) + rng.normal(0, 0.4, n)
        frail = (s.age.fillna(70) - 60) / 25
        relapses = rng.random(n) < expit(1.5 * np.log(s.marker / 40) + frail)
        dies = ~home & (rng.random(n) < 0.03 * expit(s.fever - 103 + frail))
        pay = np.where(home, 500 - 420 * relapses, -6 - 5 * drug)
        return s.assign(marker=marker, fever=fever, doses=s.doses + drug), pay, home | dies

    def logged(self, s, rng):
        stays = np.where(rng.random(len(s)) < 0.25 + 0.4 * (s.fever > 101), "drug", "watch")
        return np.where(rng.random(len(s)) < 0.04 + 0.3 * expit(100 - s.fever), "home", stays)

    def proposed(self, s):
        return np.select([s.marker < 14, s.cause != "virus"], ["home", "drug"], "watch")


class Kiosks:
    """Each day a cash machine gets no visit, a top-up or a full load. Sums are yen."""

    gamma, episodes, watched = 0.92, 1500, 60
    actions = np.array(["none", "some", "full"])

    def start(self, n, rng):
        return {
            "cash": rng.uniform(2e6, 9e6, n),
            "usual": rng.lognormal(13.8, 0.35, n),
            "day": rng.integers(1, 8, n),
            "site": rng.choice(["station", "mall", "office"], n),
            "rain": rng.random(n) < 0.3,
        }

    def step(self, s, action, rng):
        n, weekend = len(s), s.day > 5
        cash = np.select([action == "full", action == "some"], [1e7, s.cash + 2e6], s.cash)
        busy = np.select([s.site == "mall", s.site == "office"], [1 + weekend, 1.3 - weekend], 1)
        asked = rng.gamma(6, s.usual * busy * (1 - 0.3 * s.rain) / 6)
        given = np.minimum(cash, asked)
        pay = 0.02 * given - 0.01 * (asked - given) - 5e-4 * cash - 2e4 * (action != "none")
        rain = rng.random(n) < 0.2 + 0.35 * s.rain
        return s.assign(cash=cash - given, day=s.day % 7 + 1, rain=rain), pay, np.zeros(n, bool)

    def logged(self, s, rng):
        visit = rng.choice(["some", "full"], len(s))
        return np.where(rng.random(len(s)) < np.where(s.cash < 3e6, 0.55, 0.12), visit, "none")

    def proposed(self, s):
        return np.where(s.cash < 1.6 * s.usual, "full", "none")


class Pumps:
    """Each week a pump is run, greased or rebuilt. Sums are thousands of euros, all costs."""

    gamma, episodes, watched = 0.96, 2000, 52
    actions = np.array(["run", "grease", "rebuild"])

    def start(self, n, rng):
        return {
            "shake": rng.gamma(4, 0.5, n),
            "dry_weeks": rng.integers(0, 6, n),
            "load": rng.beta(4, 2, n),
            "make": rng.choice(["a", "b", "c", "d"], n),
            "sand": np.where(rng.random(n) < 0.2, np.nan, rng.exponential(300, n)),
        }

    def step(self, s, action, rng):
        n, grease, rebuild = len(s), action == "grease", action == "rebuild"
        dry = np.where(grease | rebuild, 0, np.minimum(s.dry_weeks + 1, 12))
        wear = s.load * (0.2 + 0.04 * dry + s.sand.fillna(300) / 3000) * (1 + 0.5 * (s.make == "c"))
        shake = np.where(rebuild, 1, s.shake + rng.gamma(2, wear / 2))
        fails = rng.random(n) < expit(1.1 * (shake - 8))
        pay = -0.05 * shake - 0.25 * grease - 4 * rebuild - 15 * fails
        load = np.clip(0.8 * s.load + 0.2 * rng.beta(4, 2, n), 0, 1)
        after = s.assign(shake=np.where(fails, 1, shake), dry_weeks=dry, load=load)
        return after, pay, np.zeros(n, bool)

    def logged(self, s, rng):
        kept = np.where(rng.random(len(s)) < 0.3, "grease", "run")
        return np.where(rng.random(len(s)) < 0.02 + 0.3 * expit(s.shake - 6), "rebuild", kept)

    def proposed(self, s):
        return np.select([s.shake > 5, s.dry_weeks > 2], ["rebuild", "grease"], "run")


class Pupils:
    """Each day a pupil gets an easy task, a hard one or a rest. Sums are marks gained."""

    gamma, episodes, watched = 0.94, 6000, 30
    actions = np.array(["easy", "hard", "rest"])

    def start(self, n, rng):
        return {
            "mark": rng.normal(450, 70, n),
            "strain": rng.random(n) / 2,
            "subject": rng.choice(["algebra", "reading", "music"], n),
            "phone": rng.random(n) < 0.6,
            "passed": rng.random(n) < 0.5,
        }

    def step(self, s, action, rng):
        n, hard, rest = len(s), action == "hard", action == "rest"
        level = np.where(hard, 500, 380) + 30 * (s.subject == "algebra")
        passes = ~rest & (rng.random(n) < expit((s.mark - level) / 50 - 1.5 * s.strain))
        gain = passes * np.where(hard, 14, 5) * expit((700 - s.mark) / 60) * rng.gamma(3, 1 / 3, n)
        strain = np.where(rest, 0.4 * s.strain, 0.9 * s.strain + 0.03 + 0.12 * ~passes)
        quits = rng.random(n) < 0.15 * expit(6 * strain - 4 + 0.6 * s.phone - 0.5 * s.passed)
        return s.assign(mark=s.mark + gain, strain=strain, passed=passes), gain, quits

    def logged(self, s, rng):
        task = np.where(rng.random(len(s)) < np.where(s.passed, 0.6, 0.3), "hard", "easy")
        return np.where(rng.random(len(s)) < 0.2, "rest", task)

    def proposed(self, s):
        return np.select([s.strain > 0.5, s.mark > 480], ["rest", "hard"], "easy")


class Orchards:
    """Each week an orchard is left, watered, sprayed or picked. Sums are francs."""

    gamma, episodes, watched = 0.97, 7000, 25
    actions = np.array(["leave", "water", "spray", "pick"])

    def start(self, n, rng):
        return {
            "sugar": rng.normal(7, 0.8, n),
            "moisture": rng.uniform(0.15, 0.4, n),
            "pests": rng.poisson(3, n),
            "crop": rng.lognormal(9, 0.3, n),
            "slope": rng.choice(["north", "south", "flat"], n),
            "lime": np.where(rng.random(n) < 0.3, np.nan, rng.normal(6.5, 0.4, n)),
        }

    def step(self, s, action, rng):
        n, water, spray, pick = len(s), action == "water", action == "spray", action == "pick"
        rain = rng.exponential(0.03, n)
        moisture = np.clip(0.8 * s.moisture + rain + 0.1 * water, 0, 0.5)
        sun = s.slope.map({"north": 0.7, "south": 1.2, "flat": 1})
        sugar = s.sugar + sun * (16 - s.sugar) * rng.gamma(8, 0.012, n)
        pests = rng.poisson(np.where(spray, 0.3, 1.2) * np.minimum(s.pests, 40) + 0.5)
        crop = s.crop * np.exp(-0.002 * pests - 0.4 * np.maximum(0.17 - moisture, 0))
        hail = rng.random(n) < 0.015
        pay = pick * s.crop * (0.3 + expit(s.sugar - 11.5)) - 60 * water - 150 * spray
        return s.assign(sugar=sugar, moisture=moisture, pests=pests, crop=crop), pay, pick | hail

    def logged(self, s, rng):
        care = rng.choice(self.actions[:3], len(s), p=[0.5, 0.25, 0.25])
        return np.where(rng.random(len(s)) < 0.03 + 0.4 * expit(s.sugar - 12), "pick", care)

    def proposed(self, s):
        wanted = [s.sugar > 12.5, s.pests > 6, s.moisture < 0.15]
        return np.select(wanted, ["pick", "spray", "water"], "leave")


class Batteries:
    """Each hour a battery idles, buys power or sells it. Sums are pence."""

    gamma, episodes, watched = 0.93, 2000, 48
    actions = np.array(["idle", "buy", "sell"])

    def start(self, n, rng):
        return {
            "charge": rng.uniform(0, 12_000, n),
            "price": rng.lognormal(-4, 0.4, n),
            "hour": rng.integers(0, 24, n),
            "cells": rng.choice(["iron", "nickel"], n),
            "windy": rng.random(n) < 0.4,
        }

    def step(self, s, action, rng):
        n = len(s)
        bought = (action == "buy") * np.minimum(2500, 0.6 * (12_000 - s.charge))
        sold = (action == "sell") * np.minimum(3000, s.charge)
        wear = np.where(s.cells == "iron", 0.0005, 0.002) * (bought + sold)
        usual = -4 + 0.5 * np.sin(np.pi * (s.hour - 11) / 12) - 0.3 * s.windy
        price = np.exp(0.6 * np.log(s.price) + 0.4 * usual + rng.normal(0, 0.2, n))
        windy = rng.random(n) < 0.1 + 0.75 * s.windy
        charge = 0.995 * s.charge + 0.92 * bought - sold
        after = s.assign(charge=charge, price=price, hour=(s.hour + 1) % 24, windy=windy)
        return after, s.price * (sold - bought) - wear, np.zeros(n, bool)

    def logged(self, s, rng):
        trade = np.where(rng.random(len(s)) < expit(1.5 * np.log(s.price / 0.017)), "sell", "buy")
        return np.where(rng.random(len(s)) < 0.35, "idle", trade)

    def proposed(self, s):
        return np.select([s.price > 0.021, s.price < 0.012], ["sell", "buy"], "idle")


class Kilns:
    """Each day a kiln is fired gently or hard, or is relined. Sums are in hundreds of pounds."""

    gamma, episodes, watched = 0.95, 2500, 40
    actions = np.array(["gentle", "hard", "reline"])

    def start(self, n, rng):
        return {
            "lining_mm": rng.uniform(120, 230, n),
            "orders": rng.poisson(6, n),
            "fuel": rng.choice(["gas", "coal", "wood"], n),
            "damp": rng.random(n) < 0.3,
            "gas_price": rng.lognormal(0, 0.2, n),
        }

    def step(self, s, action, rng):
        n, hard, relined = len(s), action == "hard", action == "reline"
        fired = np.minimum(s.orders, np.where(hard, 7, 4) * ~relined)
        sound = rng.binomial(fired, expit((s.lining_mm - 70) / 25 - 0.7 * s.damp))
        cost = np.where(s.fuel == "gas", s.gas_price, 0.9) * fired + 30 * relined
        wear = np.where(hard, 9, 3) * (1 + 0.5 * (s.fuel == "coal")) * rng.gamma(4, 1 / 4, n)
        after = s.assign(
            lining_mm=np.where(relined, 230, np.maximum(s.lining_mm - wear, 0)),
            orders=rng.binomial(s.orders - sound, 0.8) + rng.poisson(4.5, n),
            damp=rng.random(n) < np.where(s.damp, 0.6, 0.2),
            gas_price=s.gas_price**0.9 * rng.lognormal(0, 0.08, n),
        )
        return after, 4 * sound - cost, rng.random(n) < 0.1 * expit((40 - s.lining_mm) / 10)

    def logged(self, s, rng):
        firing = np.where(rng.random(len(s)) < np.where(s.orders > 6, 0.65, 0.3), "hard", "gentle")
        due = 0.04 + 0.4 * expit((90 - s.lining_mm) / 15)
        return np.where(rng.random(len(s)) < due, "reline", firing)

    def proposed(self, s):
        return np.select([s.lining_mm < 105, s.orders > 5], ["reline", "hard"], "gentle")


WORLDS = {
    it.__name__: it()
    for it in (Orchards, Kilns, Pupils, Batteries, Pumps, Wards, Kiosks, Loans, Ponds)
}

"""A simulated shop, in which every field has an effect that a right model can find.

In a session the shop shows items one after another, and the visitor clicks some of them.
- Users and items have latent tastes, and each user has two favourite categories.
- After a click, the item's complements are often shown and clicked, until the next click.
- Substitutes of a clicked item are shunned for three weeks, and sought after that.
- Each category has a season.
- Low slots on the page are clicked less, phones click less, and students avoid dear items.
- A rating is the user's and the item's bias plus how well their tastes agree.
- A title is made of its category's name and of words that follow the item's taste.
"""

import numpy as np
import pyarrow as pa

from recsys.data.log import Log

USERS, ITEMS, CLICKS_TRIED, DAYS = 800, 240, 48, 180
CATEGORIES = ["tea", "coffee", "pasta", "sauce", "soap", "towel", "pen", "paper", "seed", "pot", "lamp", "bulb"]
TASTE_WORDS = [("plain", "fancy"), ("small", "large"), ("classic", "modern"), ("mild", "strong")]
SEGMENTS = ["student", "family", "retired"]
START, DAY = 1_704_067_200, 86_400  # 1 January 2024
SHUNNED_DAYS = 21


def simulate_shop(seed: int = 0) -> Log:
    random = np.random.default_rng(seed)
    users, everyone = np.arange(USERS), np.arange(ITEMS)
    category = everyone % len(CATEGORIES)
    item_taste, user_taste = random.normal(size=(ITEMS, 4)), random.normal(size=(USERS, 4))
    quality, price = random.normal(size=ITEMS), np.round(np.exp(random.normal(2, 0.6, ITEMS)), 2)
    segment, generosity = random.integers(len(SEGMENTS), size=USERS), random.normal(size=USERS)
    favourite = (random.integers(len(CATEGORIES), size=(USERS, 2, 1)) == category).any(1)
    agreement = user_taste @ item_taste.T / 2
    liking = agreement + 1.5 * favourite + 0.5 * quality - 1.5 * np.outer(segment == 0, price > np.median(price))

    def related(in_category: np.ndarray) -> np.ndarray:
        """Three items of the given category for each item."""
        eligible = (category == in_category[:, None]) & (everyone != everyone[:, None])
        return np.argsort(-random.random((ITEMS, ITEMS)) * eligible, axis=1)[:, :3]

    complements, substitutes = related(category ^ 1), related(category)
    season_peak = random.uniform(0, DAYS, len(CATEGORIES))[category]

    now = random.uniform(0, DAYS / 4, USERS)
    session, on_phone = np.zeros(USERS, int), random.random(USERS) < 0.5
    clicked = np.zeros((USERS, ITEMS), bool)
    goes_with_last = np.zeros((USERS, ITEMS))
    replaced_since = np.full((USERS, ITEMS), np.nan)
    rounds = []
    for _ in range(CLICKS_TRIED):
        returns = random.random(USERS) < 1 / 6
        now += np.where(returns, random.exponential(DAYS / 9, USERS), random.uniform(20, 300, USERS) / DAY)
        session += returns
        on_phone = np.where(returns, random.random(USERS) < 0.5, on_phone)
        waited = now[:, None] - replaced_since
        appeal = liking + 4 * goes_with_last + 1.5 * (waited >= SHUNNED_DAYS) - 3 * (waited < SHUNNED_DAYS)
        appeal += np.cos(2 * np.pi * (now[:, None] - season_peak) / DAYS)
        targeted = random.random((USERS, 1)) < 0.7
        shown = np.where(clicked, -np.inf, targeted * appeal + random.gumbel(size=appeal.shape)).argmax(1)
        slot = random.integers(4, size=USERS)
        click = random.logistic(size=USERS) < 0.8 * appeal[users, shown] - 0.5 * slot - 0.6 * on_phone - 0.8
        stars = 3 + 0.6 * agreement[users, shown] + 0.4 * (quality[shown] + generosity) + random.normal(0, 0.4, USERS)
        rating = np.where(click, np.clip(np.round(stars), 1, 5), np.nan)
        rounds.append(np.stack([users, shown, session, now, click, rating, slot, on_phone], axis=1))
        who, what = users[click], shown[click]
        clicked[who, what] = True
        goes_with_last[who] = 0
        goes_with_last[who[:, None], complements[what]] = 1
        replaced_since[who[:, None], substitutes[what]] = now[who, None]

    rows = np.concatenate(rounds)
    user, item, visit, day, label, rating, slot, phone = rows[rows[:, 3] < DAYS].T
    item_ids = np.array([f"I{number}" for number in everyone])
    user_ids = np.array([f"U{number}" for number in users])
    events = {
        "user": user_ids[user.astype(int)],
        "item": item_ids[item.astype(int)],
        "session": [f"S{who:.0f}-{number:.0f}" for who, number in zip(user, visit, strict=True)],
        "time": (START + (day * DAY).astype(np.int64)) * 10**9,
        "label": label.astype(np.int8),
        "rating": pa.array(rating.astype(np.float32), from_pandas=True),
    }
    context = {"slot": slot.astype(int).astype(str), "device": np.where(phone, "phone", "desktop")}
    titles = [
        " ".join([*(words[int(value > 0)] for words, value in zip(TASTE_WORDS, taste, strict=True)), CATEGORIES[kind]])
        for taste, kind in zip(item_taste, category, strict=True)
    ]
    relations = {
        "head": np.tile(item_ids.repeat(3), 2),
        "relation": np.repeat(["complement", "substitute"], 3 * ITEMS),
        "tail": item_ids[np.concatenate([complements, substitutes]).ravel()],
    }
    return Log(
        events=pa.table(events),
        context=pa.table(context),
        items=pa.table(
            {"item": item_ids, "title": titles, "category": [[CATEGORIES[kind]] for kind in category], "price": price}
        ),
        users=pa.table({"user": user_ids, "segment": np.array(SEGMENTS)[segment]}),
        relations=pa.table(relations),
        used={name: name for name in [*events, *context]},
        synthetic=True,
    )

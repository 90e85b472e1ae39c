"""Makes up a log of subscribers, a row for each month, and writes it to standard output."""

import csv
import random
import sys

STATUS = ["active", "idle", "lapsing", "gone"]
# For a status and an offer: how often it is made, the margin, and the chance of each next status.
MONTH = {
    "active": {"none": (0.9, 10, [0.8, 0.15, 0, 0.05]), "email": (0.1, 9, [0.8, 0.1, 0, 0.1])},
    "idle": {"none": (0.7, 10, [0.1, 0.5, 0.3, 0.1]), "email": (0.3, 9, [0.4, 0.4, 0.1, 0.1])},
    "lapsing": {"none": (0.6, 10, [0, 0.1, 0.4, 0.5]), "discount": (0.4, 5, [0.3, 0.3, 0.2, 0.2])},
}

random.seed(0)
log = csv.writer(sys.stdout, lineterminator="\n")
log.writerow(["customer", "month", "status", "offer", "margin", "next_status", "left"])
for customer in range(3000):
    status = "active"
    for month in range(24):  # The records stop here, whether or not the customer has left.
        offers = MONTH[status]
        [offer] = random.choices(list(offers), [often for often, _, _ in offers.values()])
        _, margin, chances = offers[offer]
        [after] = random.choices(STATUS, chances)
        log.writerow((customer, month, status, offer, margin, after, after == "gone"))
        if after == "gone":
            break
        status = after

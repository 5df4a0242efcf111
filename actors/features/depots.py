"""Members keep sealed mail for each other, so that two need never be online together."""

from gossip.actors.depot import Depot, DepotSettings
from gossip.actors.depot_courier import Courier
from gossip.actors.scopes import Feature

FEATURE = Feature(node=(Depot, Courier), settings=(DepotSettings,), stage=2)

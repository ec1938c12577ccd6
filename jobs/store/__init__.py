"""Our own tables and model files. Only this package writes SQL for them; the rest of the code sees records."""

from .checks import CheckLog
from .contacts import Contacts
from .customers import Customers
from .database import Database
from .model_files import ModelFiles
from .nights import Nights
from .registry import Registry
from .runs import Runs
from .segments import Segments
from .summaries import Summaries


class Store:
    def __init__(self, database: Database, model_files: ModelFiles, *, name: str, settings_json: str) -> None:
        self.id_type, self.find, self.first = database.id_type, database.find, database.first
        # State: small tables that need transactions and locks.
        self.runs = Runs(database, settings_json)
        self.registry = Registry(database, model_files)
        self.checks = CheckLog(database, self.registry)
        # Results: tables with a row per customer, which BI reads.
        self.contacts = Contacts(database)
        self.nights = Nights(database, self.contacts)
        self.customers = Customers(database, name)
        self.segments = Segments(database)
        self.summaries = Summaries(database)

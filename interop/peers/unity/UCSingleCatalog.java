package io.unitycatalog.spark;

import org.apache.spark.sql.catalyst.analysis.NoSuchTableException;
import org.apache.spark.sql.connector.catalog.Identifier;
import org.apache.spark.sql.connector.catalog.Table;
import org.apache.spark.sql.connector.catalog.TableCatalog;
import org.apache.spark.sql.connector.catalog.TableChange;
import org.apache.spark.sql.delta.catalog.DeltaCatalog;
import org.apache.spark.sql.util.CaseInsensitiveStringMap;

/** Stands in for Unity's connector. Delta speaks the protocol itself, but only for a catalog class of this name. */
public class UCSingleCatalog extends DeltaCatalog {
  @Override
  public void initialize(String name, CaseInsensitiveStringMap options) {
    setDelegateCatalog(new NoTables(name));
    super.initialize(name, options);
  }

  private record NoTables(String name) implements TableCatalog {
    public void initialize(String name, CaseInsensitiveStringMap options) {}

    public Identifier[] listTables(String[] namespace) {
      return new Identifier[0];
    }

    public Table loadTable(Identifier table) throws NoSuchTableException {
      throw new NoSuchTableException(table);
    }

    public Table alterTable(Identifier table, TableChange... changes) throws NoSuchTableException {
      throw new NoSuchTableException(table);
    }

    public boolean dropTable(Identifier table) {
      return false;
    }

    public void renameTable(Identifier from, Identifier to) throws NoSuchTableException {
      throw new NoSuchTableException(from);
    }
  }
}

//! Short values that change whenever the rows that they are taken from do.

use crate::connection::Connection;
use crate::failure::Result;

/// Each batch is a transaction, and a server has room for only some thousands of locks.
const BATCH: usize = 128;
/// How many fingerprints one prepared statement reads. For a small table, a statement costs more
/// than the scan. But the server plans a whole statement again when one of its tables is vacuumed.
const GROUP: usize = 32;

/// A query for the count of a relation's rows, and a hash of the transactions that wrote them.
///
/// An insert or an update gives a row its transaction's id as `xmin`, and a delete lowers the count.
/// Vacuuming changes neither. The newest `xmin` alone would not do, because transactions need not
/// commit in the order of their ids.
pub(crate) fn versions(relation: &str) -> String {
    // `xmin` has no cast to a number but through text, which is slow. The difference of two ages is
    // constant, except for the rows of `initdb`, whose age is always the greatest.
    format!(
        "SELECT concat(count(*), ' ', sum(hashint8(age(xmin)::int8 - age('3'::xid)))
                                      FILTER (WHERE age(xmin) < {}))
         FROM ONLY {relation}",
        i32::MAX
    )
}

/// The count of rows in a fingerprint from [`versions`].
pub(crate) fn row_count(versions: &str) -> u64 {
    versions.split(' ').next().and_then(|count| count.parse().ok()).unwrap_or_default()
}

/// A query for a hash of the values in a relation. It is much slower than [`versions`].
pub(crate) fn contents(relation: &str) -> String {
    format!("SELECT sum(hashtextextended(ROW(r.*)::text, 0)) FROM ONLY {relation} r")
}

/// Runs statements that each return one row or none.
pub(crate) fn read(
    connection: &mut Connection,
    statements: impl IntoIterator<Item = String>,
) -> Result<Vec<String>> {
    read_in_batches(connection, statements, BATCH)
}

fn read_in_batches(
    connection: &mut Connection,
    statements: impl IntoIterator<Item = String>,
    size: usize,
) -> Result<Vec<String>> {
    let statements: Vec<_> = statements.into_iter().collect();
    let mut values = Vec::new();
    for batch in statements.chunks(size) {
        values.extend(connection.values(&batch.join(";"))?);
    }
    Ok(values)
}

/// A fingerprint, and its place in a [`Watch`].
pub(crate) struct Reading {
    pub(crate) index: usize,
    pub(crate) value: String,
}

/// Queries for fingerprints, and what each returns while nothing has changed.
pub(crate) struct Watch {
    name: &'static str,
    queries: Vec<String>,
    expected: Vec<String>,
}

impl Watch {
    /// Each query must return one value.
    pub(crate) fn prepare(
        connection: &mut Connection,
        name: &'static str,
        queries: Vec<String>,
        expected: Vec<String>,
    ) -> Result<Self> {
        let prepare = |(number, group): (_, &[String])| {
            let texts: Vec<_> = group.iter().map(|query| format!("concat(({query}))")).collect();
            format!("PREPARE {name}{number} AS SELECT unnest(ARRAY[{}])", texts.join(", "))
        };
        read_in_batches(connection, queries.chunks(GROUP).enumerate().map(prepare), BATCH / GROUP)?;
        Ok(Self { name, queries, expected })
    }

    /// The fingerprints that are not as expected.
    pub(crate) fn changes(&self, connection: &mut Connection) -> Result<Vec<Reading>> {
        let groups = 0..self.queries.len().div_ceil(GROUP);
        let executions = groups.map(|number| format!("EXECUTE {}{number}", self.name));
        let values = read_in_batches(connection, executions, BATCH / GROUP)?;
        let readings =
            values.into_iter().enumerate().map(|(index, value)| Reading { index, value });
        Ok(readings.filter(|it| it.value != self.expected[it.index]).collect())
    }

    pub(crate) fn read(
        &self,
        connection: &mut Connection,
        indices: impl Iterator<Item = usize> + Clone,
    ) -> Result<Vec<Reading>> {
        let values = read(connection, indices.clone().map(|index| self.queries[index].clone()))?;
        Ok(indices.zip(values).map(|(index, value)| Reading { index, value }).collect())
    }

    /// Takes `readings`, which must be of data that equals the saved data, as the ones to expect.
    pub(crate) fn expect(&mut self, readings: Vec<Reading>) {
        for Reading { index, value } in readings {
            self.expected[index] = value;
        }
    }
}

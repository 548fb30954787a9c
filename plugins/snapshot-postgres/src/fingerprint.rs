//! Short values that change whenever the rows that they are taken from do.

use crate::connection::Connection;
use crate::failure::Result;

/// Each batch is a transaction, and a server has room for only some thousands of locks.
const BATCH: usize = 128;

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
    let statements: Vec<_> = statements.into_iter().collect();
    let mut values = Vec::with_capacity(statements.len());
    for batch in statements.chunks(BATCH) {
        values.extend(connection.values(&batch.join(";"))?);
    }
    Ok(values)
}

/// A fingerprint, and its place in a [`Watch`].
pub(crate) struct Reading {
    pub(crate) index: usize,
    pub(crate) value: String,
}

/// Prepared queries for fingerprints, and what each returns while nothing has changed.
pub(crate) struct Watch {
    name: &'static str,
    expected: Vec<String>,
}

impl Watch {
    pub(crate) fn prepare(
        connection: &mut Connection,
        name: &'static str,
        queries: Vec<String>,
        expected: Vec<String>,
    ) -> Result<Self> {
        let prepare = |(index, query)| format!("PREPARE {name}{index} AS {query}");
        read(connection, queries.into_iter().enumerate().map(prepare))?;
        Ok(Self { name, expected })
    }

    /// The fingerprints that are not as expected.
    pub(crate) fn changes(&self, connection: &mut Connection) -> Result<Vec<Reading>> {
        let mut readings = self.read(connection, 0..self.expected.len())?;
        readings.retain(|reading| reading.value != self.expected[reading.index]);
        Ok(readings)
    }

    pub(crate) fn read(
        &self,
        connection: &mut Connection,
        indices: impl Iterator<Item = usize> + Clone,
    ) -> Result<Vec<Reading>> {
        let execute = |index| format!("EXECUTE {}{index}", self.name);
        let values = read(connection, indices.clone().map(execute))?;
        Ok(indices.zip(values).map(|(index, value)| Reading { index, value }).collect())
    }

    /// Takes `readings`, which must be of data that equals the saved data, as the ones to expect.
    pub(crate) fn expect(&mut self, readings: Vec<Reading>) {
        for Reading { index, value } in readings {
            self.expected[index] = value;
        }
    }
}

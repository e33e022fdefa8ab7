//! Tells a file's format, and reads it whole or in batches.

use std::collections::HashSet;
use std::path::Path;

use widest::data::{Role, Schema, Table};
use widest::internal::{DecimalMarks, MissingWords, name_key};
use widest::{Context, Result};

use crate::arff::{self, Arff};
use crate::delimited::Delimited;
use crate::input::Input;
use crate::json::{self, JsonLines};
use crate::sparse::{self, Sparse};
use crate::text::{Text, no_rows};
use crate::{ReadOptions, unreadable};

/// What xlsx, xlsb and ods start with.
pub(crate) const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
/// What xls starts with, and any Excel workbook that has a password.
const OLE_SIGNATURE: &[u8] = b"\xd0\xcf\x11\xe0";

/// How much of a file to read at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Amount {
    All,
    Batch,
}

impl Amount {
    pub(crate) const BATCH_ROWS: usize = 1 << 14;
    pub(crate) const BATCH_BYTES: usize = 8 << 20;

    pub(crate) fn is_met(self, rows: usize, bytes: usize) -> bool {
        self == Self::Batch && (rows >= Self::BATCH_ROWS || bytes >= Self::BATCH_BYTES)
    }
}

/// The reader of one format, at some row of a file.
pub(crate) trait Format: Send {
    /// The next rows. A table without any means the end.
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table>;
}

/// Reads data files.
///
/// ```no_run
/// use widest::workflow::{Options, TableModel};
/// use widest_formats::Reader;
///
/// let (model, cx) = (TableModel::load("churn.widest")?, widest::Context::new());
/// let reader = Reader::default().with_schema(model.encoder().schema());
/// for table in reader.batches("customers.parquet")? {
///     let found = model.predict(&table?, &Options::default(), &cx)?;
///     println!("{:?}", found.prediction.classes);
/// }
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Reader {
    pub(crate) options: ReadOptions,
    pub(crate) sheet: Option<String>,
    pub(crate) schema: Option<Schema>,
    wanted: Vec<String>,
    pub(crate) unescapes_formulas: bool,
    missing: Option<MissingWords>,
    cx: Context,
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Reader")
            .field("options", &self.options)
            .field("sheet", &self.sheet)
            .finish_non_exhaustive()
    }
}

impl Reader {
    /// A reader that infers whatever `options` leave open.
    pub fn new(options: ReadOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// Reads this sheet of a workbook, by name or number from 1, and not the first with a table.
    pub fn with_sheet(self, sheet: impl Into<String>) -> Self {
        Self { sheet: Some(sheet.into()), ..self }
    }

    /// Takes these words as the missing values, as [`Table::with_missing`] does.
    pub fn with_missing<S: AsRef<str>>(self, words: impl IntoIterator<Item = S>) -> Self {
        Self { missing: Some(MissingWords::new(words)), ..self }
    }

    /// Reads tables for a model: its names mark the header, and only its numbers are read as such.
    pub fn with_schema(self, schema: &Schema) -> Self {
        Self { schema: Some(schema.clone()), ..self }
    }

    /// Names columns that the caller will ask for, such as the target. Of a workbook's sheets, the
    /// one with the most of these and of the schema's columns is read.
    #[doc(hidden)]
    pub fn with_wanted_columns(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.wanted.extend(names.into_iter().map(Into::into));
        self
    }

    /// Reads `'+ve` as `+ve`, unless the schema has it with the apostrophe. widest writes labels in
    /// that way to keep a spreadsheet from running them as formulas.
    #[doc(hidden)]
    pub fn with_formulas_unescaped(self) -> Self {
        Self { unescapes_formulas: true, ..self }
    }

    /// The [`name_key`] of each column that the caller or the model needs.
    pub(crate) fn wanted_keys(&self) -> HashSet<String> {
        let fields = self.schema.iter().flat_map(Schema::fields);
        let inputs = fields.filter(|field| field.role.width() > 0).map(|field| &field.name);
        inputs.chain(&self.wanted).map(|name| name_key(name)).collect()
    }

    /// The model's categories and classes. A cell that spells one is read as it stands.
    pub(crate) fn model_values(&self) -> HashSet<String> {
        let Some(schema) = &self.schema else { return HashSet::new() };
        let categories = schema.fields().iter().flat_map(|field| match &field.role {
            Role::Category { levels, .. } => levels.names(),
            _ => &[],
        });
        categories.chain(schema.classes().names()).cloned().collect()
    }

    /// Uses this context's threads, and stops when it is cancelled.
    pub fn with_context(self, cx: &Context) -> Self {
        Self { cx: cx.clone(), ..self }
    }

    /// Reads a data file, or standard input if `path` is `-`.
    pub fn read(&self, path: impl AsRef<Path>) -> Result<Table> {
        self.batches(path)?.read(Amount::All)
    }

    /// Reads a data file's content. Messages call it `name`.
    ///
    /// ```
    /// let text = "Iris sample\nlength;species\n5,1;setosa\n6,3;virginica\n";
    /// let table = widest_formats::Reader::default().parse("iris.csv", text.as_bytes())?;
    /// assert_eq!(table.column("length")?.as_numbers(), Some(&[5.1, 6.3][..]));
    /// # Ok::<(), widest::Error>(())
    /// ```
    pub fn parse(&self, name: &str, bytes: &[u8]) -> Result<Table> {
        self.options.check()?;
        self.start(Input::of_bytes(name, bytes.to_vec())?, None)?.read(Amount::All)
    }

    /// Reads a data file some thousands of rows at a time, in memory that does not grow with it.
    /// Only a workbook, or Parquet that is not a plain file, is held whole.
    pub fn batches(&self, path: impl AsRef<Path>) -> Result<Batches> {
        self.options.check()?;
        self.start(Input::open(path.as_ref())?, Some(path.as_ref()))
    }

    fn start(&self, input: Input, path: Option<&Path>) -> Result<Batches> {
        Ok(Batches {
            name: input.name.clone(),
            format: self.format(input, path)?,
            marks: DecimalMarks::new(self.options.decimal),
            reader: self.clone(),
            started: false,
            ended: false,
        })
    }

    #[cfg_attr(not(feature = "parquet"), expect(unused_variables))]
    fn format(&self, input: Input, path: Option<&Path>) -> Result<Box<dyn Format>> {
        if input.starts_with(ZIP_SIGNATURE) || input.starts_with(OLE_SIGNATURE) {
            #[cfg(feature = "spreadsheets")]
            return Ok(Box::new(crate::workbook::open(input, self)?));
            #[cfg(not(feature = "spreadsheets"))]
            return Err(unreadable(
                &input.name,
                "a workbook, and this build lacks the feature spreadsheets",
            ));
        }
        // A page header follows the signature, which keeps a column named PAR1 apart.
        if input.starts_with(b"PAR1\x15") {
            #[cfg(feature = "parquet")]
            return Ok(Box::new(crate::parquet::Parquet::open(input, path)?));
            #[cfg(not(feature = "parquet"))]
            return Err(unreadable(&input.name, "Parquet, and this build lacks that feature"));
        }
        let text = Text::new(input)?;
        let (head, is_sparse) =
            (text.head(), self.schema.as_ref().is_some_and(|s| s.first_index().is_some()));
        let starts = |prefix: &&str| starts_with_word(head.trim_start(), prefix);
        Ok(match () {
            () if arff::recognises(head) => Box::new(Arff::open(text, self.schema.as_ref())?),
            () if json::recognises(head) => Box::new(JsonLines::open(text)?),
            () if ["<!doctype", "<html", "<?xml"].iter().any(starts) => {
                return Err(unreadable(text.name(), "HTML or XML"));
            }
            () if self.options.separator.is_none() && sparse::recognises(head, is_sparse) => {
                Box::new(Sparse::new(text))
            }
            () => Box::new(Delimited::open(text, self)?),
        })
    }
}

/// Whether `text` starts with `word`, in any letter case.
pub(crate) fn starts_with_word(text: &str, word: &str) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

/// The rows of a file as a series of tables, from [`Reader::batches`]. It ends after an error.
pub struct Batches {
    name: String,
    format: Box<dyn Format>,
    marks: DecimalMarks,
    reader: Reader,
    started: bool,
    ended: bool,
}

impl std::fmt::Debug for Batches {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Batches").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Batches {
    fn read(&mut self, amount: Amount) -> Result<Table> {
        let table = self.format.read(amount, &self.reader.cx)?;
        let mut table = table.with_date_order(self.reader.options.date_order);
        if let Some(words) = &self.reader.missing {
            table = table.with_missing_words(words);
        }
        match (table.rows(), std::mem::replace(&mut self.started, true)) {
            (0, false) => Err(no_rows(&self.name)),
            _ if table.sparse_features().is_some() => Ok(table),
            _ => self.marks.read(table, self.reader.schema.as_ref(), amount == Amount::Batch),
        }
    }
}

impl Iterator for Batches {
    type Item = Result<Table>;

    fn next(&mut self) -> Option<Result<Table>> {
        let batch = (!self.ended).then(|| self.read(Amount::Batch))?;
        self.ended = !batch.as_ref().is_ok_and(|table| table.rows() > 0);
        (!self.ended || batch.is_err()).then_some(batch)
    }
}

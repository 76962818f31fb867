//! Lists are applied in place. What a list did not bring is swept only once it is complete.

/// Counts the lists of one kind. An object is marked with the latest one in which it was seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ListGeneration(u32);

/// How far the listing of one kind has got.
#[derive(Clone, Copy, Default)]
pub(crate) struct List {
    generation: ListGeneration,
    open: bool,
    complete: bool,
}

impl List {
    pub(crate) fn start(&mut self) {
        self.generation.0 += 1;
        self.open = true;
    }

    /// Returns whether a list was open.
    pub(crate) fn end(&mut self) -> bool {
        self.complete |= self.open;
        std::mem::take(&mut self.open)
    }

    pub(crate) fn roll_back(&mut self) {
        self.open = false;
        self.complete = false;
    }

    pub(crate) fn generation(&self) -> ListGeneration {
        self.generation
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.complete
    }
}

//! What the code at one point of a program may do without a race.
//!
//! A construct hands each variable on with rights that cannot conflict between the threads, tasks
//! or iterations that run its body. Work that is still running when the next statement starts
//! leaves claims, which narrow those rights until something waits for it.

use omplower_ir::{ClauseKind, Directive};

use crate::dice::Dice;
use crate::model::{Expr, Var};

bitflags::bitflags! {
    /// Ways to use a variable. With none of them, a clause only names it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Uses: u8 {
        const READ = 1;
        const WRITE = 1 << 1;
        /// A plain update with the variable's operator.
        const UPDATE = 1 << 2;
        /// An update that is atomic, or under the variable's lock.
        const GUARDED = 1 << 3;
        /// Taking part in a task reduction.
        const JOIN = 1 << 4;
        /// The read of a `firstprivate`, after which it is worth changing the original.
        const CAPTURE = 1 << 5;

        const ACCUMULATE = Self::UPDATE.bits() | Self::GUARDED.bits();
        const OWN = Self::READ.bits() | Self::WRITE.bits() | Self::ACCUMULATE.bits();
    }
}

impl Uses {
    /// The uses that may happen at the same time as this one.
    fn tolerated(self) -> Self {
        match self {
            Self::READ | Self::CAPTURE => Self::READ,
            Self::GUARDED | Self::JOIN => self,
            _ if self.is_empty() => Self::all(),
            _ => Self::empty(),
        }
    }
}

/// Who runs the code.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Crew {
    One,
    /// Every thread of a team.
    Team,
    /// The first thread of every team of a league, or every gang of OpenACC.
    League,
}

/// A variable that is in scope.
#[derive(Clone, Debug)]
pub struct Grant {
    pub var: Var,
    /// Identifies it in decisions, as `var` changes when a program shrinks.
    pub key: u64,
    pub rights: Uses,
    /// The only cell to which the rights apply.
    pub cell: Option<Expr>,
    /// The crew in which each member has an instance of its own. Those that may be read are equal.
    pub private_to: Option<Crew>,
    pub idempotent: bool,
}

/// A use that may still be going on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Claim {
    pub var: Var,
    pub uses: Uses,
    pub until: Wait,
}

/// The weakest wait that ends a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    /// The task has a `depend` clause for the variable.
    Dependence,
    Taskwait,
    Taskgroup,
    Barrier,
}

#[derive(Clone, Debug)]
pub struct Scope {
    pub grants: Vec<Grant>,
    pub claims: Vec<Claim>,
    pub crew: Crew,
    /// The first variable that ends with the current body.
    pub first_local: Var,
    /// The directives that the rules of nesting forbid here.
    pub forbids: fn(Directive) -> bool,
    /// About how many statements may follow.
    pub size: usize,
    /// About how often the code runs.
    pub runs: usize,
    /// How often it runs depends on the number of threads.
    pub repeated: bool,
    /// It is in a construct that may really be cancelled, so its results are thrown away.
    pub doomed: bool,
    pub in_target: bool,
    pub in_league: bool,
    /// No construct encloses it.
    pub outermost: bool,
    /// The construct that made the crew is in another function.
    pub orphaned: bool,
    /// The size of the team, where clauses fix it.
    pub team_size: Option<i64>,
    /// In a compute region of OpenACC, the levels of parallelism that no loop has taken yet.
    pub acc_levels: Option<&'static [ClauseKind]>,
}

impl Scope {
    /// `Some` if the directive may stand here.
    pub fn admits(&self, directive: Directive) -> Option<()> {
        let uses_device = (Directive::Target..=Directive::Dispatch).contains(&directive);
        (!((self.forbids)(directive) || uses_device && self.in_target)).then_some(())
    }

    /// Whether OpenMP's routines may be called here. They are forbidden wherever a flush is.
    pub fn may_call_runtime(&self) -> bool {
        self.admits(Directive::Flush).is_some()
    }

    pub fn has_barriers(&self) -> bool {
        self.crew == Crew::Team && self.admits(Directive::Barrier).is_some()
    }

    /// The rights to a variable that the claims leave.
    pub fn rights(&self, grant: &Grant) -> Uses {
        let claims = self.claims.iter().filter(|claim| claim.var == grant.var);
        claims.fold(grant.rights, |rights, claim| rights & claim.uses.tolerated())
    }

    /// Any variable that allows `uses` and meets `fits`.
    pub fn choose(&self, dice: Dice, uses: Uses, fits: impl Fn(&Grant) -> bool) -> Option<Grant> {
        let usable = self.grants.iter().filter(|g| self.rights(g).contains(uses) && fits(g));
        usable.max_by_key(|grant| dice.keyed(grant.key).key()).cloned()
    }

    pub fn set_rights(&mut self, var: Var, rights: Uses) {
        self.grants.iter_mut().filter(|g| g.var == var).for_each(|grant| grant.rights = rights);
    }

    /// Leaves only these rights to any variable.
    pub fn limit(&mut self, rights: Uses) {
        self.grants.iter_mut().for_each(|grant| grant.rights &= rights);
    }

    /// Takes the claims that `lasts` accepts out of the rights for good.
    pub fn absorb(&mut self, lasts: impl Fn(&Claim) -> bool) {
        for claim in self.claims.extract_if(.., |claim| lasts(claim)) {
            for grant in self.grants.iter_mut().filter(|grant| grant.var == claim.var) {
                grant.rights &= claim.uses.tolerated();
            }
        }
    }

    /// The scope of what every member of the crew does by itself.
    pub fn each(&self, dice: Dice) -> Self {
        let mut alone = self.clone();
        alone.absorb(|claim| claim.until == Wait::Barrier);
        for (grant, before) in alone.grants.iter_mut().zip(&self.grants) {
            let repeatable = if grant.idempotent { Uses::all() } else { Uses::empty() };
            grant.rights &= match grant.private_to.take() {
                Some(_) if before.rights.contains(Uses::READ) => Uses::all(),
                Some(_) => repeatable,
                None if grant.idempotent && dice.keyed(grant.key).one_in("update", 3) => {
                    Uses::GUARDED
                }
                None => Uses::READ,
            };
        }
        Self { crew: Crew::One, repeated: true, runs: self.runs * 3, ..alone }
    }

    /// The scope of what one member of the crew does for all.
    pub fn once(&self) -> Self {
        let mut alone = self.clone();
        for grant in &mut alone.grants {
            if grant.private_to.take().is_some() && grant.rights.contains(Uses::READ) {
                grant.rights = Uses::READ;
            }
        }
        Self { crew: Crew::One, ..alone }
    }
}

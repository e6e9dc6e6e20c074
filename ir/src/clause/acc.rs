//! What OpenACC's clauses hold, and which of them apply to the host's cores.

use crate::{Clause, ClauseKind, Clauses, Directive, Value};

forms! {
    /// One argument of `gang`.
    #[derive(Copy)]
    pub enum GangArgument {
        /// In `acc.kernels`, the most gangs.
        Num { "num" count: Value },
        /// The dimension of the grid of gangs along which the loop is split; by default, 1.
        Dim { "dim" dimension: u32 },
        /// Deals chunks of this size to the gangs in turn; by default, one chunk to each.
        Static { "static" chunk: Option<Value> },
    }
}

keywords! {
    /// A kind of OpenACC device. Ours is both `multicore` and `host`.
    pub enum DeviceType {
        /// OpenACC's `*`: every type that the directive does not name.
        Other = "other",
        Default = "default",
        Host = "host",
        Multicore = "multicore",
        Nvidia = "nvidia",
        Radeon = "radeon",
    }
}

/// A level of OpenACC's parallelism. A loop holds only lesser ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Parallelism {
    Vector,
    Worker,
    /// Along that dimension of the grid of gangs.
    Gang(u32),
}

impl std::fmt::Display for Parallelism {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Vector => f.write_str("vector"),
            Self::Worker => f.write_str("worker"),
            Self::Gang(1) => f.write_str("gang"),
            Self::Gang(dimension) => write!(f, "gang(dim {dimension})"),
        }
    }
}

#[doc(hidden)]
impl Clause {
    /// The addresses that one of OpenACC's data clauses lists.
    pub fn data(&self) -> &[Value] {
        use Clause::*;
        match self {
            Copy(data) | AccCopyin(data) | Copyout(data) | Create(data) | NoCreate(data)
            | Present(data) | Deviceptr(data) | DeviceResident(data) | Link(data)
            | Attach(data) | AccDetach(data) | Delete(data) | Host(data) | AccDevice(data) => data,
            _ => &[],
        }
    }

    /// The level that a `gang`, `worker` or `vector` clause names.
    pub fn parallelism(&self) -> Option<Parallelism> {
        let dimension = |argument: &GangArgument| match *argument {
            GangArgument::Dim { dimension } => Some(dimension),
            _ => None,
        };
        match self {
            Self::Gang(arguments) => {
                Some(Parallelism::Gang(arguments.iter().find_map(dimension).unwrap_or(1)))
            }
            Self::Worker(_) => Some(Parallelism::Worker),
            Self::Vector(_) => Some(Parallelism::Vector),
            _ => None,
        }
    }
}

#[doc(hidden)]
impl Directive {
    /// Whether a `device_type` clause on it starts a group of clauses for those devices.
    pub fn groups_by_device(self) -> bool {
        self.is_acc() && !matches!(self, Self::AccInit | Self::AccShutdown | Self::AccSet)
    }
}

#[doc(hidden)]
impl Clauses {
    /// The clauses for every device, and then each `device_type` with those that follow it.
    pub fn device_groups(&self) -> impl Iterator<Item = &[Clause]> {
        self.chunk_by(|_, next| next.kind() != ClauseKind::DeviceType)
    }

    /// The clauses that hold on our device: its own group, and the defaults that this leaves.
    pub fn on_our_device(&self) -> Self {
        let group_of = |device| {
            self.device_groups().find_map(|group| match group {
                [Clause::DeviceType(devices), own @ ..] if devices.contains(&device) => Some(own),
                _ => None,
            })
        };
        let ours =
            [DeviceType::Multicore, DeviceType::Host, DeviceType::Default, DeviceType::Other];
        let own = ours.into_iter().find_map(group_of).unwrap_or_default();
        let mut replaced = [false; ClauseKind::ALL.len()];
        for kind in own.iter().map(Clause::kind) {
            rivals(kind).iter().chain([&kind]).for_each(|&kind| replaced[kind as usize] = true);
        }
        let defaults = self.iter().take_while(|clause| clause.kind() != ClauseKind::DeviceType);
        defaults.filter(|clause| !replaced[clause.kind() as usize]).chain(own).cloned().collect()
    }
}

/// The clauses that cannot stand beside one of that kind.
fn rivals(kind: ClauseKind) -> &'static [ClauseKind] {
    use ClauseKind::{Auto, Gang, Independent, Seq, Vector, Worker};
    match kind {
        Seq => &[Auto, Independent, Gang, Worker, Vector],
        Auto | Independent => &[Seq, Auto, Independent],
        Gang | Worker | Vector => &[Seq],
        _ => &[],
    }
}

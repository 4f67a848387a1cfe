//! Which teams a leader serves. The random digits of a team's ID are its key, and a partition is a range of keys,
//! so a leader reads only its own part of an index whatever the number of partitions.
use super::db::{from_cell, to_value};
use super::leases::Term;
use crate::model::id::{DIGITS, DestinationId, Id, TIME_DIGITS, TeamId};

const KEY_DIGITS: usize = 14;
/// Ranges begin and end at two digits.
const PREFIXES: usize = DIGITS.len() * DIGITS.len();

/// In SQL, `substr(team_id, 9)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TeamKey([u8; KEY_DIGITS]);

impl TeamKey {
    pub fn of(team: TeamId) -> Self {
        Self(team.as_str().as_bytes()[TIME_DIGITS..].try_into().expect("an ID is a time and a key"))
    }

    pub(super) fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("a key is ASCII")
    }
}

to_value!(TeamKey => Text(|key: &TeamKey| key.as_str().into()));
from_cell!(TeamKey => Vec<u8>: |key| key.try_into().ok().filter(|key: &[u8; _]| key.is_ascii()).map(TeamKey));

/// What the queue is ordered by: the destination, behind enough of its team's key to place it in a partition.
pub(super) const LANE: &str = "(substr(team_id, 9, 2) || destination_id)";

pub(super) fn lane(team: TeamId, destination: DestinationId) -> String {
    format!("{}{destination}", &TeamKey::of(team).as_str()[..2])
}

impl Term {
    pub fn serves(&self, team: TeamKey) -> bool {
        (self.bound(self.partition)..self.bound(self.partition + 1)).contains(&[team.0[0], team.0[1]])
    }

    /// Every key and lane of the partition sorts between these two.
    pub(super) fn bounds(&self) -> [String; 2] {
        [self.partition, self.partition + 1].map(|index| self.bound(index).map(char::from).iter().collect())
    }

    fn bound(&self, partition: u32) -> [u8; 2] {
        let prefix = PREFIXES * partition as usize / self.partitions as usize;
        [*DIGITS.get(prefix / DIGITS.len()).unwrap_or(&b'~'), DIGITS[prefix % DIGITS.len()]]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn each_team_is_within_the_bounds_of_one_partition(team in "[0-9A-Za-z]{22}|[0z]{22}", partitions in 1..=256_u32) {
            let key = TeamKey::of(team.parse().unwrap());
            let terms = (0..partitions).map(|partition| Term { partition, partitions, number: 1 });
            prop_assert_eq!(terms.clone().filter(|term| term.serves(key)).count(), 1);
            for term in terms {
                let [from, to] = term.bounds();
                prop_assert_eq!(term.serves(key), *from < *key.as_str() && *key.as_str() < *to);
            }
        }
    }
}

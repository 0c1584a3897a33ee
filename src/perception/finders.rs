//! The networks that can serve a cue, each asked in the way that suits it.

use super::occupant::largest_faces;
use super::{CabinDetector, CabinPose, Detection, Label, Pose, Search, Yolo};
use crate::frame::{Picture, Rect};
use crate::{Result, View};

/// Inside a car, one person often gets two boxes that overlap less than the usual 0.7.
pub(super) const MAX_OVERLAP: f32 = 0.5;
/// A person is looked for at no more faces than this.
pub(super) const MAX_PEOPLE: usize = 3;
/// Fewer joints than this are not a person.
const MIN_JOINTS: usize = 3;

/// A network that finds people, or boxes of several classes.
pub(crate) enum Finder {
    /// With what each class means.
    Yolo(Yolo, Vec<Label>),
    Boxes(CabinDetector, Vec<Label>),
    Joints(CabinPose),
}

/// The part of a picture to search.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    Whole,
    /// A square around the head or a hand.
    Near(Rect),
    Face(Rect),
}

impl Finder {
    /// What is in a part of a picture, the best first. Each class is its index in [`Finder::label`].
    pub(super) fn search(&self, picture: &Picture, scope: Scope) -> Result<Vec<Detection>> {
        let (region, yolo_side, own_side) = match scope {
            Scope::Whole => (None, 640, 256),
            Scope::Near(region) => (Some(region), 256, 128),
            Scope::Face(face) => {
                (Some(Rect::around(face.centre(), 1.25 * face.size(), 1.25 * face.size())), 256, 96)
            }
        };
        match self {
            Self::Yolo(yolo, _) => yolo.detect(
                picture,
                &Search { region, side: yolo_side, max_overlap: MAX_OVERLAP, ..Search::default() },
            ),
            Self::Boxes(network, _) => network
                .detect(picture, &Search { region, side: own_side, min_score: 0.15, max_overlap: 0.25 }),
            Self::Joints(_) => Ok(Vec::new()),
        }
    }

    /// What a detection is, unless its score is too low to believe.
    pub(super) fn label(&self, found: &Detection) -> Label {
        let label = |labels: &[Label]| labels.get(found.class).copied().unwrap_or(Label::Ignore);
        match self {
            Self::Yolo(_, labels) => label(labels),
            Self::Boxes(_, labels) => {
                let least = match label(labels) {
                    // The two are weighed against each other.
                    Label::OpenEye | Label::ShutEye => 0.0,
                    // On unseen renders, one empty hand in twenty passes this.
                    Label::Object(_) => 0.45,
                    Label::Hand(_) => 0.25,
                    _ => 0.3,
                };
                if found.score > least { label(labels) } else { Label::Ignore }
            }
            Self::Joints(_) => Label::Ignore,
        }
    }

    /// The people in a picture with their joints, given its faces, the best first.
    pub(super) fn people(
        &self,
        picture: &Picture,
        view: View,
        faces: &[Detection],
    ) -> Result<Vec<Detection>> {
        let Self::Joints(network) = self else { return self.search(picture, Scope::Whole) };
        let mut people = Vec::new();
        for face in largest_faces(faces).take(MAX_PEOPLE) {
            people.extend(as_person(network.estimate(picture, Some(&face.rect))?));
        }
        if people.is_empty() {
            let rough = network.estimate(picture, None)?;
            let head = rough.head().filter(|_| view != View::Shoulder);
            people.extend(as_person(head.map_or(Ok(rough), |head| network.estimate(picture, Some(&head)))?));
        }
        Ok(people)
    }
}

fn as_person(pose: Pose) -> Option<Detection> {
    let seen = || (0..pose.0.len()).filter_map(|index| pose.point(index));
    let rect = seen().map(|point| Rect::around(point, 0.0, 0.0)).reduce(|a, b| {
        [a.left.min(b.left), a.top.min(b.top), a.right.max(b.right), a.bottom.max(b.bottom)].into()
    })?;
    (seen().count() >= MIN_JOINTS).then(|| Detection { rect, class: 0, score: 1.0, keypoints: pose.0.into() })
}

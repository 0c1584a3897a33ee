//! Running the detectors on a picture, and keeping what is the driver's.

use std::sync::Arc;

use rayon::prelude::*;

use super::finders::{MAX_OVERLAP, MAX_PEOPLE, Scope};
use super::occupant::{Occupant, most_prominent, occupants};
use super::{
    Detection, Finder, Hand, HeadAngles, Label, Object, Observation, Presence, Seat, Tddfa, YuNet, hands,
};
use crate::frame::{Picture, Rect};
use crate::networks::detection::suppress;
use crate::{Result, View};

/// What a picture's longer side is scaled to for finding faces. Those in a front seat are large.
const FACE_SEARCH_SIDE: usize = 384;
/// The side of the square that is searched for one head's face, in heads, and what it is scaled to.
const AROUND_HEAD: f32 = 2.5;
const HEAD_SEARCH_SIDE: usize = 128;
/// Away from the wheel, where hands are expected, a weaker one is often a knob or a forearm.
const MIN_LOOSE_HAND_SCORE: f32 = 0.35;
/// In a face of fewer pixels, an eye is only a smudge.
const MIN_FACE_FOR_EYES: f32 = 56.0;
/// The cosine of the head's angle from the camera past which eyes cannot be judged: 45 degrees.
/// From above or in profile, an open eye looks shut.
const MIN_FACING_FOR_EYES: f32 = 0.7;
/// An eye counts as seen from this score, as open or as shut.
const MIN_EYE_SCORE: f32 = 0.45;

/// The network for each cue that has one.
#[derive(Default)]
pub(crate) struct Observer {
    pub pose: Option<Arc<Finder>>,
    pub face: Option<Arc<YuNet>>,
    pub head: Option<Arc<Tddfa>>,
    pub eyes: Option<Arc<Finder>>,
    pub hands: Option<Arc<Finder>>,
    pub wheel: Option<Arc<Finder>>,
    pub objects: Option<Arc<Finder>>,
}

impl Observer {
    /// `wheel` is where the rig says that the wheel is.
    pub(crate) fn observe(
        &self,
        picture: &Picture,
        view: View,
        wheel: Option<Rect>,
        seat: &mut Seat,
    ) -> Result<Observation> {
        let Rect { right: width, bottom: height, .. } = picture.bounds();
        // These networks are too small to keep several threads busy, so they run side by side.
        let (people, found) = rayon::join(
            || self.people(picture, view),
            || self.hands.as_ref().map_or(Ok(Vec::new()), |network| network.search(picture, Scope::Whole)),
        );
        let mut people = people?;
        let heads: Vec<_> = people.iter().map(|person| person.head).collect();

        let (presence, index) = match seat.choose(&heads, width) {
            Ok(index) => (Presence::Present, Some(index)),
            Err(Presence::Ambiguous) => (Presence::Ambiguous, most_prominent(&heads, &picture.bounds())),
            // A shoulder camera may see nothing of the driver but their hands.
            Err(_) if view == View::Shoulder && heads.is_empty() => (Presence::Present, None),
            Err(_) => return Ok(Observation { width, height, ..Observation::default() }),
        };
        let driver = index.map(|index| people.remove(index));
        let (hands, wheel) = self.hands_and_wheel(picture, view, found?, wheel, driver.as_ref(), &people)?;
        let unseen_head = hands
            .first()
            .map(|hand| Rect::around(hand.rect.centre(), 1.5 * hand.rect.size(), 1.5 * hand.rect.size()));
        let Some(head) = driver.map(|driver| driver.head).or(unseen_head) else {
            return Ok(Observation { width, height, wheel, ..Observation::default() });
        };

        let face = driver.and_then(|driver| driver.face);
        let (of_face, objects) =
            rayon::join(|| self.head_and_eyes(picture, face), || self.objects(picture, &head, &hands));
        let (angles, eyes_shut) = of_face?;
        Ok(Observation {
            width,
            height,
            driver: presence,
            face,
            head: angles,
            eyes_shut,
            pose: driver.and_then(|driver| driver.pose),
            wheel,
            searched: self.objects.is_some(),
            objects: objects?,
            hands,
        })
    }

    fn people(&self, picture: &Picture, view: View) -> Result<Vec<Occupant>> {
        if view == View::Shoulder {
            return self.people_from_behind(picture);
        }
        let faces =
            self.face.as_ref().map_or(Ok(Vec::new()), |face| face.detect_at(picture, FACE_SEARCH_SIDE))?;
        let bodies = self.pose.as_ref().map(|pose| pose.people(picture, view, &faces)).transpose()?;
        Ok(occupants(view, bodies.as_deref(), &faces))
    }

    /// A face with no body is in a mirror, so faces are looked for only where bodies have heads.
    fn people_from_behind(&self, picture: &Picture) -> Result<Vec<Occupant>> {
        let Some(pose) = &self.pose else { return Ok(Vec::new()) };
        let (bodies, mut faces) = (pose.people(picture, View::Shoulder, &[])?, Vec::new());
        for Occupant { head, .. } in
            occupants(View::Shoulder, Some(&bodies), &[]).into_iter().take(MAX_PEOPLE)
        {
            let region = Rect::around(head.centre(), AROUND_HEAD * head.size(), AROUND_HEAD * head.size());
            let found = self.face.as_ref().map(|face| face.detect_in(picture, region, HEAD_SEARCH_SIDE));
            faces.extend(found.transpose()?.unwrap_or_default());
        }
        Ok(occupants(View::Shoulder, Some(&bodies), &faces))
    }

    fn head_and_eyes(
        &self,
        picture: &Picture,
        face: Option<Rect>,
    ) -> Result<(Option<HeadAngles>, Option<f32>)> {
        let angles = self.head.as_ref().zip(face).map(|(network, face)| network.estimate(picture, &face));
        let angles = angles.transpose()?.filter(|angles| angles.is_finite());
        let frontal = face.filter(|_| angles.is_none_or(|angles| angles.axes()[2][2] >= MIN_FACING_FOR_EYES));
        Ok((angles, frontal.map_or(Ok(None), |face| self.eyes_shut(picture, face))?))
    }

    /// `found` is what the network for hands found in the whole picture.
    fn hands_and_wheel(
        &self,
        picture: &Picture,
        view: View,
        found: Vec<Detection>,
        wheel: Option<Rect>,
        driver: Option<&Occupant>,
        others: &[Occupant],
    ) -> Result<(Vec<Hand>, Option<Rect>)> {
        let wheel = match (wheel, &self.wheel) {
            (None, Some(network)) => {
                let same_network = self.hands.as_ref().is_some_and(|hands| Arc::ptr_eq(hands, network));
                let found = if same_network { &found } else { &network.search(picture, Scope::Whole)? };
                found.iter().find(|found| network.label(found) == Label::Wheel).map(|found| found.rect)
            }
            (known, _) => known,
        };
        let at_wheel = |rect: &Rect| wheel.is_some_and(|wheel| hands::is_on_wheel(rect, &wheel));
        let as_hand = |found: &Detection| match self.hands.as_ref()?.label(found) {
            Label::Hand(side) if found.score >= MIN_LOOSE_HAND_SCORE || at_wheel(&found.rect) => {
                Some((side, found.rect))
            }
            _ => None,
        };
        let mut hands =
            hands::of_driver(&found.iter().filter_map(as_hand).collect::<Vec<_>>(), view, driver, others);
        hands
            .iter_mut()
            .for_each(|hand| hand.on_wheel = wheel.map(|wheel| hands::is_on_wheel(&hand.rect, &wheel)));
        Ok((hands, wheel))
    }

    fn objects(&self, picture: &Picture, head: &Rect, hands: &[Hand]) -> Result<Vec<Object>> {
        let Some(network) = &self.objects else { return Ok(Vec::new()) };
        let regions = hands::search_regions(head, hands).into_par_iter();
        let found = regions
            .map(|region| network.search(picture, Scope::Near(region)))
            .collect::<Result<Vec<_>>>()?
            .concat();
        let objects = suppress(found, MAX_OVERLAP).into_iter().filter_map(|found| {
            let Label::Object(kind) = network.label(&found) else { return None };
            Some(Object {
                kind,
                rect: found.rect,
                score: found.score,
                held: hands::is_held(&found.rect, head, hands),
            })
        });
        Ok(objects.collect())
    }

    /// The best shut eye against the best open one, so that a wink or a hidden eye is not sleep.
    fn eyes_shut(&self, picture: &Picture, face: Rect) -> Result<Option<f32>> {
        let Some(network) = self.eyes.as_ref().filter(|_| face.size() >= MIN_FACE_FOR_EYES) else {
            return Ok(None);
        };
        let found = network.search(picture, Scope::Face(face))?;
        let [open, shut] = [Label::OpenEye, Label::ShutEye].map(|label| {
            found.iter().find(|found| network.label(found) == label).map_or(0.0, |eye| eye.score)
        });
        Ok((open.max(shut) >= MIN_EYE_SCORE).then(|| shut / (open + shut)))
    }
}

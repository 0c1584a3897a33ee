//! Telling the driver from the passenger, and following them from frame to frame.
//!
//! Pictures of a right-hand-drive car are mirrored before they get here, so a driver whose side is
//! known sits on the car's left: to the right in a camera that looks back, to the left in one that
//! looks ahead.

use serde::{Deserialize, Serialize};

use super::occupants::{drop_fists, most_prominent, occupants};
use super::round::Round;
use super::scene::Scene;
use crate::camera::Tick;
use crate::frame::Rect;
use crate::model::Role;
use crate::{Result, View, config};

/// Whether the driver was found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// Nobody is in the driver's seat.
    #[default]
    Absent,
    /// There are several people, and nothing to tell which one drives. The rest of the observation
    /// is about the most prominent, and no decision reads it.
    Ambiguous,
    /// The rest of the observation is about the driver.
    Present,
    /// The picture is upside down or on its side, so nothing was measured.
    Turned,
}

pub(super) fn choose(&mut Round { model, .. }: &mut Round, scenes: &mut [Scene]) -> Result<()> {
    let [lone_face, clear_face] = if model.has(Role::Face) {
        model.thresholds(Role::Face, ["lone_face", "clear_face"])?
    } else {
        [1.0; 2]
    };
    for scene in scenes {
        if scene.memory.orientation.is_turned {
            scene.seen.driver = Presence::Turned;
            continue;
        }
        let mut people = occupants(scene.view, scene.bodies.as_deref(), &scene.faces, lone_face);
        drop_fists(&mut people, &scene.faces, clear_face);
        let heads: Vec<_> = people.iter().map(|person| person.head).collect();
        let choice = if scene.is_searched || scene.view == View::Shoulder {
            let since_last =
                scene.memory.searched.replace(scene.tick).map(|last| scene.tick.seconds_since(last));
            let step_s = since_last.unwrap_or(Tick::SECONDS).min(scene.config.cameras.hold_s);
            scene.memory.seat.choose(&heads, scene.seen.width, step_s, &scene.config.seat)
        } else {
            people.iter().position(|person| person.face.is_some()).ok_or(Presence::Absent)
        };
        let (presence, index) = match choice {
            Ok(index) => (Presence::Present, Some(index)),
            Err(Presence::Ambiguous) => {
                (Presence::Ambiguous, most_prominent(&heads, &scene.picture.bounds()))
            }
            Err(_) => (Presence::Absent, None),
        };
        scene.driver = index.map(|index| people.remove(index));
        (scene.seen.face, scene.seen.pose) =
            scene.driver.map_or((None, None), |driver| (driver.face, driver.pose));
        (scene.seen.driver, scene.others) = (presence, people);
    }
    Ok(())
}

/// What a camera remembers of who sits where.
#[derive(Clone, Debug)]
pub(super) struct Seat {
    view: View,
    side_known: bool,
    driver: Option<Rect>,
    passenger: Option<Rect>,
    /// How long there have been several people, without a break.
    company_s: Option<f32>,
    /// How long in all there have been several, since the passenger was first seen.
    together_s: f32,
    /// How long there has been only one.
    alone_s: f32,
}

impl Seat {
    /// For a camera that has seen nothing yet.
    pub(super) fn new(view: View, side_known: bool) -> Self {
        Self {
            view,
            side_known,
            driver: None,
            passenger: None,
            company_s: None,
            together_s: 0.0,
            alone_s: 0.0,
        }
    }

    /// Whether a second person was seen who may yet prove false, so that every frame must be searched.
    pub(super) fn is_unsettled(&self) -> bool {
        self.company_s.is_some() && self.passenger.is_none()
    }

    /// Which of the `heads` in a picture `width` wide is the driver's, or why none is. The last
    /// search was `step_s` ago.
    fn choose(
        &mut self,
        heads: &[Rect],
        width: f32,
        step_s: f32,
        settings: &config::Seat,
    ) -> Result<usize, Presence> {
        self.company_s =
            (heads.len() > 1).then(|| self.company_s.map_or(Tick::SECONDS, |so_far| so_far + step_s));
        let index = match heads {
            [] => return Err(Presence::Absent),
            [head] => self.accept_alone(head, width, step_s, settings).map(|()| 0)?,
            _ => self.choose_in_company(heads, width, step_s, settings)?,
        };
        self.driver = Some(heads[index]);
        Ok(index)
    }

    /// From 0 at the passenger's edge of the picture to 1 at the driver's.
    fn towards_driver(&self, head: &Rect, width: f32) -> f32 {
        let share = head.centre().x / width;
        if self.view == View::Shoulder { 1.0 - share } else { share }
    }

    fn is_passenger(&self, head: &Rect) -> bool {
        let distance = |seat: Rect| seat.centre().distance(head.centre());
        self.passenger.is_some_and(|passenger| {
            distance(passenger) < self.driver.map_or(1.5 * passenger.size(), distance)
        })
    }

    fn accept_alone(
        &mut self,
        head: &Rect,
        width: f32,
        step_s: f32,
        settings: &config::Seat,
    ) -> Result<(), Presence> {
        // Only somebody who may have been a false detection is forgotten. With two real people, time
        // does not tell which of them stayed.
        let may_be_forgotten =
            self.together_s < settings.passenger_s && (self.driver.is_none() || !self.is_passenger(head));
        self.alone_s += step_s;
        if may_be_forgotten && self.alone_s >= settings.forget_s {
            (self.passenger, self.together_s) = (None, 0.0);
        }
        if !self.side_known {
            let is_in_doubt = self.passenger.is_some() && (self.driver.is_none() || self.is_passenger(head));
            return if is_in_doubt { Err(Presence::Ambiguous) } else { Ok(()) };
        }
        // A side camera can be anywhere along the car, so its picture has no passenger's half.
        let elsewhere =
            self.view != View::Side && self.towards_driver(head, width) < settings.passenger_share;
        let followed =
            self.driver.is_some_and(|driver| driver.centre().distance(head.centre()) < 1.5 * driver.size());
        if self.is_passenger(head) || (elsewhere && !followed) { Err(Presence::Absent) } else { Ok(()) }
    }

    fn choose_in_company(
        &mut self,
        heads: &[Rect],
        width: f32,
        step_s: f32,
        settings: &config::Seat,
    ) -> Result<usize, Presence> {
        let best = |rank: &dyn Fn(&Rect) -> f32| {
            (0..heads.len()).max_by(|&a, &b| rank(&heads[a]).total_cmp(&rank(&heads[b]))).unwrap_or(0)
        };
        let followed = self.driver.map(|driver| best(&|head| -driver.centre().distance(head.centre())));
        let may_be_false = self.passenger.is_none() && self.company_s < Some(settings.company_s - 1e-3);
        if let Some(followed) = followed.filter(|_| may_be_false) {
            return Ok(followed);
        }

        let outermost = best(&|head| self.towards_driver(head, width));
        let driver = if self.side_known { outermost } else { followed.unwrap_or(outermost) };
        if self.side_known && self.is_passenger(&heads[driver]) && self.driver.is_some() {
            return Err(Presence::Absent);
        }
        self.passenger =
            Some(heads[best(&|head| if *head == heads[driver] { f32::MIN } else { head.size() })]);
        (self.together_s, self.alone_s) = (self.together_s + step_s + 1e-4, 0.0);
        if self.side_known {
            return Ok(driver);
        }
        // Whoever got in first may have been the passenger.
        self.driver.take_if(|_| self.together_s >= settings.doubt_s);
        Err(Presence::Ambiguous)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frame::Point;

    fn head(x: f32, size: f32) -> Rect {
        Rect::around(Point::new(x, 200.0), size, size)
    }

    fn look(seat: &mut Seat, heads: &[Rect]) -> Result<usize, Presence> {
        seat.choose(heads, 1000.0, 0.1, &config::Seat::DEFAULT)
    }

    /// The choice after a second of these heads.
    fn watch(seat: &mut Seat, heads: &[Rect]) -> Result<usize, Presence> {
        (0..10).map(|_| look(seat, heads)).last().unwrap()
    }

    #[test]
    fn the_driver_is_judged_not_a_larger_passenger_who_then_stays_alone() {
        let (driver, passenger) = (head(700.0, 90.0), head(400.0, 160.0));
        for view in [View::Front, View::Side] {
            let mut seat = Seat::new(view, true);
            assert_eq!(watch(&mut seat, &[passenger, driver]), Ok(1));
            assert!((0..100).all(|_| watch(&mut seat, &[passenger]) == Err(Presence::Absent)));
            assert_eq!(watch(&mut seat, &[passenger, head(200.0, 70.0)]), Err(Presence::Absent));
            assert_eq!(watch(&mut seat, &[driver]), Ok(0));
        }
    }

    #[test]
    fn from_behind_the_driver_is_on_the_left() {
        assert_eq!(
            watch(&mut Seat::new(View::Shoulder, true), &[head(800.0, 200.0), head(300.0, 90.0)]),
            Ok(1)
        );
    }

    #[test]
    fn a_passenger_who_got_in_first_is_not_the_driver() {
        let (driver, passenger) = (head(750.0, 90.0), head(250.0, 90.0));
        let mut seat = Seat::new(View::Front, true);
        assert_eq!(watch(&mut seat, &[passenger]), Err(Presence::Absent));
        assert_eq!(watch(&mut seat, &[passenger, driver]), Ok(1));

        let mut seat = Seat::new(View::Side, true);
        watch(&mut seat, &[passenger]).unwrap();
        assert_eq!(watch(&mut seat, &[passenger, driver]), Ok(1));
    }

    #[test]
    fn with_no_side_two_people_are_ambiguous_even_while_one_is_missed() {
        let mut seat = Seat::new(View::Front, false);
        let (a, b) = (head(700.0, 90.0), head(300.0, 90.0));
        assert_eq!(look(&mut seat, &[a, b]), Err(Presence::Ambiguous));
        assert_eq!(watch(&mut seat, &[a]), Err(Presence::Ambiguous));
        assert_eq!(watch(&mut seat, &[b]), Err(Presence::Ambiguous));
        assert_eq!((0..30).map(|_| watch(&mut seat, &[a])).last(), Some(Ok(0)));
    }

    #[test]
    fn with_no_side_the_one_who_stays_is_never_taken_for_the_driver() {
        let (driver, passenger) = (head(700.0, 90.0), head(300.0, 90.0));
        let both = [driver, passenger];
        let stories: [&[(&[Rect], usize)]; 4] = [
            &[(&both, 1)],
            &[(&[driver], 5), (&both, 2)],
            &[(&[driver], 5), (&both, 2), (&[driver], 100)],
            &[(&[passenger], 5), (&both, 11)],
        ];
        for story in stories {
            let mut seat = Seat::new(View::Front, false);
            story.iter().for_each(|&(heads, seconds)| (0..seconds).for_each(|_| _ = watch(&mut seat, heads)));
            assert!(
                (0..6000).all(|_| look(&mut seat, &[passenger]) == Err(Presence::Ambiguous)),
                "{story:?}"
            );
        }
    }

    #[test]
    fn a_brief_false_detection_does_not_lose_the_driver() {
        for side_known in [false, true] {
            let mut seat = Seat::new(View::Front, side_known);
            watch(&mut seat, &[head(500.0, 90.0)]).unwrap();
            assert_eq!(look(&mut seat, &[head(900.0, 90.0), head(505.0, 90.0)]), Ok(1));
        }
    }
}
